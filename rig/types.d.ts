/** One tool call that the mock model makes. A string input is a free-form call, such as a patch. */
export interface ToolCall {
  tool: string;
  input: string | Record<string, unknown>;
  namespace?: string;
}

/** A call, a batch of calls, or a function from the request to either. */
export type Step = ToolCall | ToolCall[] | ((request: ModelRequest) => ToolCall | ToolCall[]);

/** One run's script. Each starts from a repository made by make-demo-repo. */
export interface Scenario {
  steps: Step[];
  /** Added to the client's command line. */
  args?: string[];
  /** What the user types, if not `SCN:<name>`. */
  prompt?: string;
  /** Gives the client the MCP server `demo`, whose tool `save` writes saved.txt. */
  hasMcp?: boolean;
  /** The first step's token count overflows the context, so the client compacts it. */
  fillsContext?: boolean;
}

export type Scenarios = Record<string, Scenario>;

/** How one client's tools are called. */
export interface Tools {
  read: (file: string) => ToolCall;
  write: (file: string, content: string) => ToolCall;
  edit: (file: string, from: string, to: string) => ToolCall;
  shell: (command: string) => ToolCall;
  subagent: (scenario: string) => ToolCall;
}

/** What a scenario file exports. */
export type ScenarioFile = (place: { repo: string }) => Scenarios;

export interface Message {
  role?: string;
  type?: string;
  content?: string | Part[];
  parts?: Part[];
}

interface Part {
  text?: string;
  encrypted_content?: string;
}

/** The fields that the mock reads, of all four APIs. */
export interface ModelRequest {
  model?: string;
  stream?: boolean;
  tools?: unknown[];
  messages?: Message[];
  input?: Message[] | string;
  contents?: Message[];
  generationConfig?: { responseMimeType?: string };
}

/** The mock's answer to one request. With no calls, it ends the turn. */
export interface Turn {
  calls: ToolCall[];
  inputTokens: number;
}

/** Answers a request, in one API's shape. */
export type Reply = (
  response: import('node:http').ServerResponse,
  request: ModelRequest,
  turn: Turn,
  url: string,
) => void;

/** One run of one client. */
export interface Job {
  client: string;
  program: string;
  repo: string;
  home: string;
  prompt: string;
  scenarioFile: string;
  args: string[];
  mcp?: { command: string; args: string[] };
  wrapper: string[];
}

export interface Launch {
  env: Record<string, string>;
  command: string[];
}

export interface Client {
  program: string;
  prepare(run: Job & { url: string; baseEnv: NodeJS.ProcessEnv }): Launch | Promise<Launch>;
}
