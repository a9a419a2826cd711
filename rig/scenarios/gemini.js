// Scenarios for Gemini CLI.
'use strict';

const { WRITE_THEN_FAIL, mainSteps } = require('./steps.js');

// A Gemini subagent has to end with this call.
const completeTask = { tool: 'complete_task', input: { result: { response: 'done' } } };

/** @type {import('../types').ScenarioFile} */
module.exports = ({ repo }) => {
  /** @type {import('../types').Tools} */
  const tools = {
    read: (file) => ({ tool: 'read_file', input: { file_path: file } }),
    write: (file, content) => ({ tool: 'write_file', input: { file_path: `${repo}/${file}`, content } }),
    edit: (file, from, to) => ({
      tool: 'replace',
      input: { file_path: file, instruction: 'demo', old_string: from, new_string: to },
    }),
    shell: (command) => ({ tool: 'run_shell_command', input: { command, description: 'demo' } }),
    subagent: (scenario) => ({ tool: 'invoke_agent', input: { agent_name: 'generalist', prompt: `SCN:${scenario}` } }),
  };
  const { read, write, edit, shell } = tools;

  return {
    main: { steps: mainSteps(tools) },
    sub: { steps: [write('sub.txt', 'from sub\n'), completeTask] },

    // Starts with crlf.txt too.
    awkward: {
      steps: [
        edit('crlf.txt', 'one\ntwo', 'one\nTWO'),
        [write('existing.txt', 'new\n'), write('a.txt', 'a\n')],
        shell(WRITE_THEN_FAIL),
        shell(WRITE_THEN_FAIL),
      ],
    },

    first: { hasMcp: true, steps: [write('first.txt', 'x\n'), { tool: 'mcp_demo_save', input: {} }] },
    compact: { args: ['--resume', 'latest'], fillsContext: true, steps: [read('first.txt')] },
    resumed: { args: ['--resume', 'latest'], steps: [write('second.txt', 'x\n')] },
  };
};
