// Scenarios for OpenCode. Start from a repository made by make-demo-repo.
'use strict';

/** @import { ToolCall } from '../types' */

/** @type {import('../types').ScenarioFile} */
module.exports = ({ repo }) => {
  /** @type {(file: string) => ToolCall} */
  const read = (file) => ({ tool: 'read', input: { filePath: `${repo}/${file}` } });
  /** @type {(file: string, content: string) => ToolCall} */
  const write = (file, content) => ({ tool: 'write', input: { filePath: `${repo}/${file}`, content } });
  /** @type {(file: string, from: string, to: string) => ToolCall} */
  const edit = (file, from, to) => ({
    tool: 'edit',
    input: { filePath: `${repo}/${file}`, oldString: from, newString: to },
  });
  /** @type {(command: string) => ToolCall} */
  const shell = (command) => ({ tool: 'bash', input: { command, description: 'demo' } });
  /** @type {(scenario: string) => ToolCall} */
  const subagent = (scenario) => ({
    tool: 'task',
    input: { description: 'demo', prompt: `SCN:${scenario}`, subagent_type: 'general' },
  });
  /** @type {(...lines: string[]) => ToolCall} */
  const patch = (...lines) => ({
    tool: 'apply_patch',
    input: { patchText: ['*** Begin Patch', ...lines, '*** End Patch'].join('\n') },
  });

  return {
    main: {
      steps: [
        write('src/new/hello.txt', 'hello\n'),
        read('existing.txt'),
        edit('existing.txt', 'beta', 'BETA'),
        edit('existing.txt', 'nope', 'x'), // fails: no match
        shell("sed -i 's/two/TWO/' sed.txt"),
        shell('rm doomed.txt'),
        subagent('sub'),
        shell('git add -A && git commit -m "agent commit"'),
      ],
    },
    // With this model, OpenCode offers apply_patch instead of write and edit.
    awkward: {
      args: ['--model', 'mock/gpt-5'],
      steps: [
        [
          patch('*** Update File: crlf.txt', '@@', ' one', '-two', '+TWO'),
          patch('*** Update File: sed.txt', '*** Move to: moved.txt', '@@', '-one', '+ONE', '*** Delete File: doomed.txt'),
        ],
        shell('echo partial > partial.txt; exit 3'),
      ],
    },
    sub: { steps: [write('sub.txt', 'from sub\n')] },
  };
};
