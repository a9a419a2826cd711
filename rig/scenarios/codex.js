// Scenarios for Codex.
// `main` uses the default model (code mode); `direct` does the same work with
// gpt-5.5, which calls its tools directly.
'use strict';

/** @import { ModelRequest, ToolCall } from '../types' */

const { SED, REMOVE, COMMIT, patchText } = require('./steps.js');

/** @type {(...lines: string[]) => ToolCall} */
const patch = (...lines) => ({ tool: 'apply_patch', input: patchText(lines) });
/** @type {(cmd: string) => ToolCall} */
const shell = (cmd) => ({ tool: 'exec_command', input: { cmd } });

// In code mode the model sends JavaScript that makes the call.
/** @type {(call: ToolCall) => ToolCall} */
const inCodeMode = ({ tool, input }) => ({
  tool: 'exec',
  input: `text(await tools.${tool}(${JSON.stringify(input)}));`,
});

// The id of the newest subagent, from the result of spawn_agent.
/** @type {(request: ModelRequest) => string | undefined} */
const lastAgentId = (request) =>
  [...JSON.stringify(request.input).matchAll(/agent_id\\*":\\*"([0-9a-f-]{36})/g)].at(-1)?.[1];

const changes = [
  patch('*** Add File: src/new/hello.txt', '+hello'),
  patch('*** Update File: existing.txt', '@@', ' alpha', '-beta', '+BETA', ' gamma'),
  patch('*** Update File: existing.txt', '@@', '-nope', '+x'), // fails: no match
  shell(SED),
  shell(REMOVE),
];
const subagentChange = patch('*** Add File: sub.txt', '+from sub');
const commit = shell(COMMIT);
const timeout_ms = 60000;

/** @type {import('../types').ScenarioFile} */
module.exports = () => ({
  main: {
    steps: [
      ...changes.map(inCodeMode),
      { tool: 'spawn_agent', namespace: 'collaboration', input: { task_name: 'writer', message: 'SCN:sub' } },
      { tool: 'wait_agent', namespace: 'collaboration', input: { timeout_ms } },
      inCodeMode(commit),
    ],
  },
  sub: { steps: [inCodeMode(subagentChange)] },

  // Starts with crlf.txt too, whose last line has no ending.
  awkward: {
    steps: [
      patch('*** Update File: crlf.txt', '@@ one', '-two', '+TWO', '*** Delete File: doomed.txt'),
      patch('*** Update File: sed.txt', '*** Move to: moved.txt', '@@', '-one', '+ONE'),
      patch('*** Add File: half.txt', '+x', '*** Add File: existing.txt/child.txt', '+x'), // fails midway
      patch('*** Update File: existing.txt', '@@', '-nope', '+x'), // fails: no match
      shell("sed -i 's/beta/BETA/' existing.txt"),
      shell("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: heredoc.txt\n+x\n*** End Patch\nEOF"),
    ].map(inCodeMode),
  },

  first: {
    hasMcp: true,
    steps: [patch('*** Add File: first.txt', '+x'), { tool: 'mcp__demo__save', input: {} }].map(inCodeMode),
  },
  compact: { args: ['resume', '--last'], fillsContext: true, steps: [inCodeMode(patch('*** Add File: first.txt', '+y'))] },
  resumed: { args: ['resume', '--last'], steps: [inCodeMode(patch('*** Add File: second.txt', '+x'))] },

  direct: {
    args: ['--model', 'gpt-5.5'],
    steps: [
      ...changes,
      { tool: 'spawn_agent', namespace: 'multi_agent_v1', input: { message: 'SCN:direct-sub' } },
      (request) => ({
        tool: 'wait_agent',
        namespace: 'multi_agent_v1',
        input: { targets: [lastAgentId(request)], timeout_ms },
      }),
      commit,
    ],
  },
  'direct-sub': { steps: [subagentChange] },
});
