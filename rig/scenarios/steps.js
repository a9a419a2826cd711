// Steps that the clients' scenarios share.
'use strict';

/** @import { ToolCall, Tools } from '../types' */

const SED = "sed -i 's/two/TWO/' sed.txt";
const REMOVE = 'rm doomed.txt';
const COMMIT = 'git add -A && git commit -m "agent commit"';
const WRITE_THEN_FAIL = 'echo partial > partial.txt; exit 3';

/**
 * The main scenario, in one client's tools. Its subagent plays `sub`.
 * @param {Tools} tools
 * @returns {ToolCall[]}
 */
const mainSteps = ({ read, write, edit, shell, subagent }) => [
  write('src/new/hello.txt', 'hello\n'),
  read('existing.txt'),
  edit('existing.txt', 'beta', 'BETA'),
  edit('existing.txt', 'nope', 'x'), // fails: no match
  shell(SED),
  shell(REMOVE),
  subagent('sub'),
  shell(COMMIT),
];

/** @type {(lines: string[]) => string} */
const patchText = (lines) => ['*** Begin Patch', ...lines, '*** End Patch', ''].join('\n');

module.exports = { SED, REMOVE, COMMIT, WRITE_THEN_FAIL, mainSteps, patchText };
