// Scenarios for Gemini CLI. Start from a repository made by make-demo-repo.
'use strict';

/** @import { ToolCall } from '../types' */

/** @type {import('../types').ScenarioFile} */
module.exports = ({ repo }) => {
  /** @type {(file: string) => ToolCall} */
  const read = (file) => ({ tool: 'read_file', input: { file_path: file } });
  /** @type {(file: string, content: string) => ToolCall} */
  const write = (file, content) => ({ tool: 'write_file', input: { file_path: `${repo}/${file}`, content } });
  /** @type {(file: string, from: string, to: string) => ToolCall} */
  const edit = (file, from, to) => ({
    tool: 'replace',
    input: { file_path: file, instruction: 'demo', old_string: from, new_string: to },
  });
  /** @type {(command: string) => ToolCall} */
  const shell = (command) => ({ tool: 'run_shell_command', input: { command, description: 'demo' } });
  /** @type {(scenario: string) => ToolCall} */
  const subagent = (scenario) => ({
    tool: 'invoke_agent',
    input: { agent_name: 'generalist', prompt: `SCN:${scenario}` },
  });
  // A Gemini subagent has to end with this call.
  const completeTask = { tool: 'complete_task', input: { result: { response: 'done' } } };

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
    // Starts with crlf.txt too.
    awkward: {
      steps: [
        edit('crlf.txt', 'one\ntwo', 'one\nTWO'),
        [write('existing.txt', 'new\n'), write('a.txt', 'a\n')],
        shell('echo partial > partial.txt; exit 3'),
        shell('echo partial > partial.txt; exit 3'),
      ],
    },
    sub: { steps: [write('sub.txt', 'from sub\n'), completeTask] },
  };
};
