// Scenarios for OpenCode.
'use strict';

const { WRITE_THEN_FAIL, mainSteps, patchText } = require('./steps.js');

/** @type {(...lines: string[]) => import('../types').ToolCall} */
const patch = (...lines) => ({ tool: 'apply_patch', input: { patchText: patchText(lines) } });

/** @type {import('../types').ScenarioFile} */
module.exports = ({ repo }) => {
  /** @type {import('../types').Tools} */
  const tools = {
    read: (file) => ({ tool: 'read', input: { filePath: `${repo}/${file}` } }),
    write: (file, content) => ({ tool: 'write', input: { filePath: `${repo}/${file}`, content } }),
    edit: (file, from, to) => ({ tool: 'edit', input: { filePath: `${repo}/${file}`, oldString: from, newString: to } }),
    shell: (command) => ({ tool: 'bash', input: { command, description: 'demo' } }),
    subagent: (scenario) => ({
      tool: 'task',
      input: { description: 'demo', prompt: `SCN:${scenario}`, subagent_type: 'general' },
    }),
  };
  const { read, write, shell } = tools;

  return {
    main: { steps: mainSteps(tools) },
    sub: { steps: [write('sub.txt', 'from sub\n')] },

    // With this model, OpenCode offers apply_patch instead of write and edit.
    awkward: {
      args: ['--model', 'mock/gpt-5'],
      steps: [
        [
          patch('*** Update File: crlf.txt', '@@', ' one', '-two', '+TWO'),
          patch('*** Update File: sed.txt', '*** Move to: moved.txt', '@@', '-one', '+ONE', '*** Delete File: doomed.txt'),
        ],
        shell(WRITE_THEN_FAIL),
      ],
    },

    lossy: { steps: [write('second.txt', 'x\n'), write('first.txt', 'x\n')] },

    first: { hasMcp: true, steps: [write('first.txt', 'x\n'), { tool: 'demo_save', input: {} }] },
    compact: { args: ['--continue'], fillsContext: true, steps: [read('first.txt')] },
    resumed: { args: ['--continue'], steps: [write('second.txt', 'x\n')] },
  };
};
