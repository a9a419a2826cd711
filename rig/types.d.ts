/** One tool call that the mock model makes. A string input is a free-form call, such as a patch. */
export interface ToolCall {
  tool: string;
  input: string | Record<string, unknown>;
  namespace?: string;
}

/** A call, a batch of calls, or a function from the request to either. */
export type Step = ToolCall | ToolCall[] | ((request: ModelRequest) => ToolCall | ToolCall[]);

/** Scenarios by name. `args` are added to the client's command line. */
export type Scenarios = Record<string, { args?: string[]; steps: Step[] }>;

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

/** Answers a request with tool calls, in one API's shape. */
export type Reply = (
  response: import('node:http').ServerResponse,
  request: ModelRequest,
  calls: ToolCall[],
  url: string,
) => void;

/** One run of one client. */
export interface Job {
  client: string;
  program: string;
  repo: string;
  home: string;
  scenario: string;
  scenarioFile: string;
  args: string[];
  wrapper: string[];
}

export interface Launch {
  env: Record<string, string>;
  command: string[];
}

export interface Client {
  program: string;
  prepare(run: Job & { url: string; prompt: string; baseEnv: NodeJS.ProcessEnv }): Launch | Promise<Launch>;
}
