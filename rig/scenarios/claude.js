// Scenarios for Claude Code.
'use strict';

const { WRITE_THEN_FAIL, mainSteps } = require('./steps.js');

/** @type {import('../types').ScenarioFile} */
module.exports = ({ repo }) => {
  /** @type {import('../types').Tools} */
  const tools = {
    read: (file) => ({ tool: 'Read', input: { file_path: `${repo}/${file}` } }),
    write: (file, content) => ({ tool: 'Write', input: { file_path: `${repo}/${file}`, content } }),
    edit: (file, from, to) => ({ tool: 'Edit', input: { file_path: `${repo}/${file}`, old_string: from, new_string: to } }),
    shell: (command) => ({ tool: 'Bash', input: { command, description: 'demo' } }),
    subagent: (scenario) => ({
      tool: 'Agent',
      input: { description: 'demo', prompt: `SCN:${scenario}`, subagent_type: 'general-purpose', run_in_background: false },
    }),
  };
  const { read, write, edit, shell, subagent } = tools;

  return {
    main: { steps: mainSteps(tools) },
    sub: { steps: [write('sub.txt', 'from sub\n')] },

    // Starts with crlf.txt and notes.ipynb too.
    awkward: {
      steps: [
        read('crlf.txt'),
        edit('crlf.txt', 'one\ntwo', 'one\nTWO'),
        read('existing.txt'),
        edit('existing.txt', 'beta', ''),
        read('notes.ipynb'),
        { tool: 'NotebookEdit', input: { notebook_path: `${repo}/notes.ipynb`, cell_id: 'a', new_source: 'x = 2' } },
        shell(WRITE_THEN_FAIL),
        { tool: 'Bash', input: { command: 'sleep 1; echo late > late.txt', run_in_background: true } },
        subagent('outer'),
        // Each is refused before any hook runs.
        [{ tool: 'NoSuchTool', input: {} }, { tool: 'Bash', input: {} }, edit('crlf.txt', 'nope', 'x')],
        shell('sleep 2'),
      ],
    },
    outer: { steps: [subagent('sub')] },

    lossy: { steps: [write('second.txt', 'x\n'), write('first.txt', 'x\n')] },

    first: { hasMcp: true, steps: [write('first.txt', 'x\n'), { tool: 'mcp__demo__save', input: {} }] },
    compact: { args: ['--continue'], prompt: '/compact SCN:compact', steps: [] },
    resumed: { args: ['--continue'], steps: [write('second.txt', 'x\n')] },
    cleared: { args: ['--continue'], prompt: '/clear', steps: [] },
  };
};
