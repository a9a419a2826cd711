// Scenarios for Claude Code. Start from a repository made by make-demo-repo.
'use strict';

/** @import { ToolCall } from '../types' */

/** @type {import('../types').ScenarioFile} */
module.exports = ({ repo }) => {
  /** @type {(file: string) => ToolCall} */
  const read = (file) => ({ tool: 'Read', input: { file_path: `${repo}/${file}` } });
  /** @type {(file: string, content: string) => ToolCall} */
  const write = (file, content) => ({ tool: 'Write', input: { file_path: `${repo}/${file}`, content } });
  /** @type {(file: string, from: string, to: string) => ToolCall} */
  const edit = (file, from, to) => ({
    tool: 'Edit',
    input: { file_path: `${repo}/${file}`, old_string: from, new_string: to },
  });
  /** @type {(command: string) => ToolCall} */
  const shell = (command) => ({ tool: 'Bash', input: { command, description: 'demo' } });
  /** @type {(scenario: string) => ToolCall} */
  const subagent = (scenario) => ({
    tool: 'Agent',
    input: { description: 'demo', prompt: `SCN:${scenario}`, subagent_type: 'general-purpose', run_in_background: false },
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
        shell('echo partial > partial.txt; exit 3'),
        { tool: 'Bash', input: { command: 'sleep 1; echo late > late.txt', run_in_background: true } },
        subagent('outer'),
        shell('sleep 2'),
      ],
    },
    outer: { steps: [subagent('sub')] },
  };
};
