// A scripted stand-in for a model API. No dependencies.
//
//   node mock-model.js <scenario.js> <repo-dir> [requests.jsonl]
//
// Listens on a free port of 127.0.0.1 and prints its base URL as the first
// line of stdout. Speaks Anthropic Messages, OpenAI Responses, OpenAI Chat
// Completions and Gemini generateContent.
//
// The last "SCN:<name>" in the conversation's user text picks a scenario. Each
// request that offers tools plays that scenario's next step; once the steps run
// out, the reply is plain text, which ends the turn. The scenario file format
// is described in types.d.ts.
'use strict';

/** @import { IncomingMessage, ServerResponse } from 'node:http' */
/** @import { Message, ModelRequest, Reply, Scenarios, ToolCall, Turn } from './types' */

const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');

// The tags make it acceptable as a compaction summary too.
const FINAL_TEXT = '<summary>Done.</summary>';
const INPUT_TOKENS = 100;
const OUTPUT_TOKENS = 10;
// More than any model's context holds.
const OVERFLOW_TOKENS = 2_000_000;

// Ids must differ between runs, as call ids do with a real model.
const runId = Date.now().toString(36) + process.pid.toString(36);
let idCount = 0;
/** @param {string} prefix */
const newId = (prefix) => `${prefix}_${runId}${String(++idCount).padStart(3, '0')}`;

// ---- Playing a scenario ----

/**
 * @param {string} file
 * @param {string} repo
 * @returns {Scenarios}
 */
function loadScenarios(file, repo) {
  return require(path.resolve(file))({ repo });
}

/** @param {ModelRequest} request */
function conversation(request) {
  const messages = request.messages ?? request.input ?? request.contents;
  return Array.isArray(messages) ? messages : [];
}

/** @param {Message} message */
function textOf(message) {
  const content = message.content ?? message.parts ?? [];
  if (typeof content === 'string') return content;
  // Codex hands a subagent its task in `encrypted_content`.
  return content.map((part) => part.text ?? part.encrypted_content ?? '').join('\n');
}

/** @param {ModelRequest} request */
function scenarioName(request) {
  const userText = conversation(request)
    .filter((message) => message.role === 'user' || message.type === 'agent_message')
    .map(textOf)
    .join('\n');
  return [...userText.matchAll(/SCN:([\w-]+)/g)].at(-1)?.[1] ?? '';
}

// Side requests (titles, summaries) offer no tools and must not use up a step.
/** @param {ModelRequest} request */
function offersTools(request) {
  return Boolean(request.tools?.length) || conversation(request).some((item) => item.type === 'additional_tools');
}

/**
 * Returns a function from a request to what answers it.
 * @param {Scenarios} scenarios
 * @returns {(request: ModelRequest) => Turn}
 */
function makePlayer(scenarios) {
  const positions = new Map();
  return (request) => {
    const name = scenarioName(request);
    if (!Object.hasOwn(scenarios, name) || !offersTools(request)) return { calls: [], inputTokens: INPUT_TOKENS };
    const position = positions.get(name) ?? 0;
    positions.set(name, position + 1);
    const { steps, fillsContext } = scenarios[name];
    const step = steps[position];
    return {
      calls: [(typeof step === 'function' ? step(request) : step) ?? []].flat(),
      inputTokens: fillsContext && position === 0 ? OVERFLOW_TOKENS : INPUT_TOKENS,
    };
  };
}

// ---- The four API shapes ----

/**
 * @param {ServerResponse} response
 * @param {unknown} body
 */
function sendJson(response, body, status = 200) {
  response.writeHead(status, { 'content-type': 'application/json' });
  response.end(JSON.stringify(body));
}

/**
 * Server-sent events. An event with a `type` is also named by it.
 * @param {ServerResponse} response
 * @param {(string | Record<string, unknown>)[]} events
 */
function sendEvents(response, events) {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of events) {
    if (typeof event !== 'string' && event.type) response.write(`event: ${event.type}\n`);
    response.write(`data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
  }
  response.end();
}

/** @type {Reply} */
function anthropicMessages(response, request, { calls, inputTokens }) {
  const blocks = calls.length
    ? calls.map(({ tool, input }) => ({ type: 'tool_use', id: newId('toolu'), name: tool, input }))
    : [{ type: 'text', text: FINAL_TEXT }];
  const stop = { stop_reason: calls.length ? 'tool_use' : 'end_turn', stop_sequence: null };
  const message = {
    id: newId('msg'),
    type: 'message',
    role: 'assistant',
    model: request.model,
    usage: { input_tokens: inputTokens, output_tokens: OUTPUT_TOKENS },
  };
  if (!request.stream) return sendJson(response, { ...message, content: blocks, ...stop });

  /**
   * @param {{ type: string, input?: unknown, text?: string }} block
   * @param {number} index
   */
  const blockEvents = (block, index) => {
    const [empty, delta] =
      block.type === 'tool_use'
        ? [{ ...block, input: {} }, { type: 'input_json_delta', partial_json: JSON.stringify(block.input) }]
        : [{ ...block, text: '' }, { type: 'text_delta', text: block.text }];
    return [
      { type: 'content_block_start', index, content_block: empty },
      { type: 'content_block_delta', index, delta },
      { type: 'content_block_stop', index },
    ];
  };
  sendEvents(response, [
    { type: 'message_start', message: { ...message, content: [], stop_reason: null, stop_sequence: null } },
    ...blocks.flatMap(blockEvents),
    { type: 'message_delta', delta: stop, usage: { output_tokens: OUTPUT_TOKENS } },
    { type: 'message_stop' },
  ]);
}

/** @type {Reply} */
function openAiResponses(response, request, { calls, inputTokens }) {
  // A string input is a free-form ("custom") tool call, such as a patch.
  /** @param {ToolCall} call */
  const callItem = ({ tool, input, namespace }) => ({
    call_id: newId('call'),
    name: tool,
    namespace,
    ...(typeof input === 'string'
      ? { type: 'custom_tool_call', id: newId('ctc'), input }
      : { type: 'function_call', id: newId('fc'), arguments: JSON.stringify(input) }),
  });
  const items = calls.length
    ? calls.map(callItem)
    : [{ type: 'message', id: newId('msg'), role: 'assistant', content: [{ type: 'output_text', text: FINAL_TEXT }] }];
  const id = newId('resp');
  const usage = { input_tokens: inputTokens, output_tokens: OUTPUT_TOKENS, total_tokens: inputTokens + OUTPUT_TOKENS };
  sendEvents(response, [
    { type: 'response.created', response: { id } },
    ...items.map((item, index) => ({ type: 'response.output_item.done', output_index: index, item })),
    { type: 'response.completed', response: { id, usage } },
  ]);
}

/** @type {Reply} */
function openAiChat(response, request, { calls, inputTokens }) {
  const toolCalls = calls.map(({ tool, input }, index) => ({
    index,
    id: newId('call'),
    type: 'function',
    function: { name: tool, arguments: JSON.stringify(input) },
  }));
  const delta = { role: 'assistant', ...(calls.length ? { tool_calls: toolCalls } : { content: FINAL_TEXT }) };
  const chunk = { id: newId('chatcmpl'), object: 'chat.completion.chunk', created: 1, model: request.model };
  sendEvents(response, [
    { ...chunk, choices: [{ index: 0, delta }] },
    {
      ...chunk,
      choices: [{ index: 0, delta: {}, finish_reason: calls.length ? 'tool_calls' : 'stop' }],
      usage: { prompt_tokens: inputTokens, completion_tokens: OUTPUT_TOKENS, total_tokens: inputTokens + OUTPUT_TOKENS },
    },
    '[DONE]',
  ]);
}

/** @type {Reply} */
function gemini(response, request, { calls, inputTokens }, url) {
  const wantsJson = request.generationConfig?.responseMimeType === 'application/json';
  const parts = calls.length
    ? calls.map(({ tool, input }) => ({ functionCall: { name: tool, args: input } }))
    : [{ text: wantsJson ? '{}' : FINAL_TEXT }];
  const body = {
    responseId: newId('r'),
    candidates: [{ index: 0, content: { role: 'model', parts }, finishReason: 'STOP' }],
    usageMetadata: { promptTokenCount: inputTokens, candidatesTokenCount: OUTPUT_TOKENS, totalTokenCount: inputTokens + OUTPUT_TOKENS },
  };
  if (url.includes('streamGenerateContent')) sendEvents(response, [body]);
  else sendJson(response, body);
}

/** @type {[RegExp, Reply][]} */
const APIS = [
  [/\/messages/, anthropicMessages],
  [/\/responses/, openAiResponses],
  [/\/chat\/completions/, openAiChat],
  [/generateContent/i, gemini],
];

// ---- The server ----

/**
 * @param {Scenarios} scenarios
 * @param {string | undefined} requestLog
 */
function serve(scenarios, requestLog) {
  const play = makePlayer(scenarios);

  /**
   * @param {IncomingMessage} incoming
   * @param {ServerResponse} response
   */
  async function handle(incoming, response) {
    const { method, url = '' } = incoming;
    const chunks = [];
    for await (const chunk of incoming) chunks.push(chunk);

    if (/count_?tokens/i.test(url)) {
      return sendJson(response, { input_tokens: INPUT_TOKENS, totalTokens: INPUT_TOKENS });
    }
    const reply = APIS.find(([pattern]) => pattern.test(url))?.[1];
    if (method !== 'POST' || !reply) return sendJson(response, {}, 404);

    const request = JSON.parse(Buffer.concat(chunks).toString());
    const turn = play(request);
    if (requestLog) fs.appendFileSync(requestLog, JSON.stringify({ url, calls: turn.calls, request }) + '\n');
    reply(response, request, turn, url);
  }

  const server = http.createServer((incoming, response) => {
    handle(incoming, response).catch((error) => {
      console.error(`mock-model: ${incoming.url}: ${error.stack}`);
      // 400 rather than 500, which the clients would retry for minutes.
      if (response.headersSent) response.end();
      else sendJson(response, { error: { message: error.message } }, 400);
    });
  });
  server.listen(0, '127.0.0.1', () => {
    const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
    console.log(`http://127.0.0.1:${port}`);
  });
}

if (require.main === module) {
  const [scenarioFile, repo, requestLog] = process.argv.slice(2);
  if (!repo) {
    console.error('usage: node mock-model.js <scenario.js> <repo-dir> [requests.jsonl]');
    process.exit(2);
  }
  serve(loadScenarios(scenarioFile, path.resolve(repo)), requestLog);
}

module.exports = { loadScenarios };
