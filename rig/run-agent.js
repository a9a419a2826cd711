#!/usr/bin/env node
// Runs a real coding-agent client, offline, against the scripted mock model.
// Linux only. docs/clients.md says how to use it.
'use strict';

/** @import { Client, Job } from './types' */

const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');
const { loadScenarios } = require('./mock-model.js');

const USAGE =
  'usage: run-agent <claude|codex|opencode|gemini> <repo-dir> <home-dir> <scenario.js> [scenario-name] [-- wrapper command...]';
const INSIDE = '--inside-namespace'; // first argument of the re-executed copy
const CLIENT_TIMEOUT_MS = 180_000;
const SETUP_TIMEOUT_MS = 30_000;
/** @type {NodeJS.Signals[]} */
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

// ---- The clients ----
//
// `program` is the client's path under node_modules. `prepare` writes what the
// client needs into HOME and returns its environment and command line.

const codexTarget = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-unknown-linux-musl`;

/** @type {Record<string, Client>} */
const CLIENTS = {
  claude: {
    program: `@anthropic-ai/claude-code-linux-${process.arch}/claude`,
    prepare: ({ program, url, prompt, args, mcp }) => ({
      env: {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: 'dummy',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
        DISABLE_TELEMETRY: '1',
        DISABLE_AUTOUPDATER: '1',
        DISABLE_ERROR_REPORTING: '1',
      },
      command: [
        program, '-p', prompt, '--output-format', 'stream-json', '--verbose',
        '--permission-mode', 'acceptEdits', '--allowedTools', 'Bash,Write,Edit,Read,Agent,NotebookEdit,mcp__demo',
        '--mcp-config', JSON.stringify({ mcpServers: { demo: mcp } }), ...args,
      ],
    }),
  },

  codex: {
    program: `@openai/codex-linux-${process.arch}/vendor/${codexTarget}/bin/codex`,
    async prepare({ program, url, prompt, args, mcp, repo, home, baseEnv }) {
      const env = { MOCK_KEY: 'dummy' };
      fs.mkdirSync(path.join(home, '.codex'), { recursive: true });
      await configureCodex(program, repo, { ...baseEnv, ...env }, {
        model_provider: 'mock',
        model_providers: { mock: { name: 'mock', base_url: `${url}/v1`, wire_api: 'responses', env_key: 'MOCK_KEY' } },
        check_for_update_on_startup: false,
        approval_policy: 'never',
        sandbox_mode: 'danger-full-access',
        allow_login_shell: false,
        analytics: { enabled: false },
        feedback: { enabled: false },
        features: { plugins: false, apps: false, daemon_auto_start: false, daemon_updates: false },
        projects: { [repo]: { trust_level: 'trusted' } },
        ...(mcp && { mcp_servers: { demo: { ...mcp, required: true } } }),
      });
      return { env, command: [program, 'exec', '--json', ...args, prompt] };
    },
  },

  opencode: {
    program: `opencode-linux-${process.arch}/bin/opencode`,
    prepare({ program, url, prompt, args, mcp, home }) {
      mergeIntoJsonFile(path.join(home, '.config/opencode/opencode.json'), {
        autoupdate: false,
        share: 'disabled',
        model: 'mock/m',
        small_model: 'mock/m',
        enabled_providers: ['mock'],
        mcp: mcp && { demo: { type: 'local', command: [mcp.command, ...mcp.args] } },
        provider: {
          mock: {
            npm: '@ai-sdk/openai-compatible',
            options: { baseURL: `${url}/v1`, apiKey: 'dummy' },
            // With mock/gpt-5, OpenCode offers apply_patch instead of write and edit.
            models: { m: { limit: { context: 200000, output: 8000 } }, 'gpt-5': {} },
          },
        },
      });
      const disabled = ['AUTOUPDATE', 'MODELS_FETCH', 'LSP_DOWNLOAD', 'DEFAULT_PLUGINS', 'SHARE', 'CLAUDE_CODE'];
      return {
        env: {
          ...Object.fromEntries(disabled.map((name) => [`OPENCODE_DISABLE_${name}`, '1'])),
          npm_config_offline: 'true',
          npm_config_fetch_retries: '0',
        },
        command: [program, 'run', '--format', 'json', ...args, prompt],
      };
    },
  },

  gemini: {
    program: '@google/gemini-cli/bundle/gemini.js',
    prepare({ program, url, prompt, args, mcp, repo, home }) {
      mergeIntoJsonFile(path.join(home, '.gemini/settings.json'), {
        security: { auth: { selectedType: 'gemini-api-key' } },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        mcpServers: mcp && { demo: mcp },
      });
      mergeIntoJsonFile(path.join(home, '.gemini/trustedFolders.json'), { [repo]: 'TRUST_FOLDER' });
      return {
        env: { GEMINI_API_KEY: 'dummy', GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_NO_RELAUNCH: 'true' },
        command: [
          process.execPath, program, '-m', 'gemini-2.5-pro', '-o', 'stream-json',
          '--approval-mode', 'yolo', ...args, '-p', prompt,
        ],
      };
    },
  },
};

// ---- Configuration files ----

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/**
 * @param {unknown} base
 * @param {unknown} extra
 * @returns {unknown}
 */
function merged(base, extra) {
  if (!isObject(base) || !isObject(extra)) return extra;
  const result = { ...base };
  for (const [key, value] of Object.entries(extra)) result[key] = merged(base[key], value);
  return result;
}

/**
 * @param {string} file
 * @param {object} settings
 */
function mergeIntoJsonFile(file, settings) {
  let existing = {};
  try {
    existing = JSON.parse(fs.readFileSync(file, 'utf8'));
  } catch (error) {
    if (fs.existsSync(file)) throw new Error(`cannot merge into ${file}, left unchanged: ${error}`, { cause: error });
  }
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, JSON.stringify(merged(existing, settings), null, 2) + '\n');
}

/**
 * Merges `settings` into Codex's config.toml, then approves every configured
 * hook, since `codex exec` skips unapproved hooks silently. Codex's own
 * app-server does the writing, so the rest of the file stays as it is.
 * @param {string} program
 * @param {string} repo
 * @param {NodeJS.ProcessEnv} env
 * @param {{ features: object } & Record<string, unknown>} settings
 */
async function configureCodex(program, repo, env, settings) {
  const offline = Object.keys(settings.features).flatMap((name) => ['-c', `features.${name}=false`]);
  const server = spawn(program, [...offline, 'app-server'], { cwd: repo, env, timeout: SETUP_TIMEOUT_MS });
  const closed = once(server, 'close');
  let stderr = '';
  server.stderr.on('data', (chunk) => (stderr += chunk));
  server.stdin.on('error', () => {}); // an early exit is reported by call()
  const replies = linesOf(server.stdout);
  /** @param {object} message */
  const send = (message) => server.stdin.write(JSON.stringify(message) + '\n');

  let lastId = 0;
  /**
   * @param {string} method
   * @param {object} params
   */
  async function call(method, params) {
    const id = ++lastId;
    send({ id, method, params });
    for (;;) {
      const { value: line, done } = await replies.next();
      if (done) throw new Error(`codex app-server ended during ${method}\n${stderr}`);
      const reply = JSON.parse(line);
      if (reply.id !== id || reply.method) continue;
      if (reply.error) throw new Error(`codex ${method}: ${reply.error.message}`);
      return reply.result;
    }
  }
  /** @param {object} values */
  const write = (values) =>
    call('config/batchWrite', {
      edits: Object.entries(values).map(([keyPath, value]) => ({ keyPath, value, mergeStrategy: 'upsert' })),
      reloadUserConfig: true,
    });

  try {
    await call('initialize', { clientInfo: { name: 'run-agent', version: '0' } });
    send({ method: 'initialized' });
    await write(settings); // first, because a project's hooks are listed only once it is trusted
    const [{ hooks, warnings = [], errors = [] }] = (await call('hooks/list', { cwds: [repo] })).data;
    for (const problem of [...warnings, ...errors]) console.error(`run-agent: codex: ${problem.message ?? problem}`);
    const approvals = hooks.map((/** @type {{ key: string, currentHash: string }} */ hook) =>
      [hook.key, { trusted_hash: hook.currentHash }],
    );
    if (approvals.length) await write({ 'hooks.state': Object.fromEntries(approvals) });
  } finally {
    server.kill();
    await closed;
  }
}

// ---- Processes ----

/** @param {NodeJS.ReadableStream} stream */
const linesOf = (stream) => readline.createInterface({ input: stream })[Symbol.asyncIterator]();

/**
 * Runs a command with no stdin, passes stop signals on to it, and returns its exit status.
 * @param {string[]} command
 * @param {import('node:child_process').SpawnOptions} options
 */
async function run([program, ...args], options) {
  const child = spawn(program, args, { stdio: ['ignore', 'inherit', 'inherit'], ...options });
  for (const signal of STOP_SIGNALS) process.on(signal, () => child.kill(signal));
  const [code, signal] = await once(child, 'exit');
  return code ?? 128 + os.constants.signals[/** @type {NodeJS.Signals} */ (signal)];
}

function passedThroughEnv() {
  const { PATH, WHODID_HOME } = process.env;
  return WHODID_HOME === undefined ? { PATH } : { PATH, WHODID_HOME };
}

function bringUpLoopback() {
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  const { status, error } = spawnSync('ip', ['link', 'set', 'lo', 'up'], { env, stdio: 'inherit' });
  if (status !== 0) throw new Error(`cannot bring up the loopback interface${error ? `: ${error.message}` : ''}`);
}

// ---- Outside the namespace: check the arguments, then re-execute ----

/**
 * @param {string[]} argv
 * @returns {Job}
 */
function parseArguments(argv) {
  const split = argv.includes('--') ? argv.indexOf('--') : argv.length;
  const [client, repoDir, homeDir, scenarioFile, scenario = 'main', ...surplus] = argv.slice(0, split);
  if (!Object.hasOwn(CLIENTS, client) || !scenarioFile || surplus.length) {
    console.error(USAGE);
    process.exit(2);
  }

  if (!process.env.AGENT_CLIENTS) throw new Error('set AGENT_CLIENTS to the folder where the clients are installed');
  const program = path.resolve(process.env.AGENT_CLIENTS, 'node_modules', CLIENTS[client].program);
  if (!fs.existsSync(program)) throw new Error(`${program} is missing; run \`npm install\` in $AGENT_CLIENTS`);

  const repo = fs.realpathSync(repoDir);
  const scenarios = loadScenarios(fs.realpathSync(scenarioFile), repo);
  if (!Object.hasOwn(scenarios, scenario)) {
    throw new Error(`no scenario "${scenario}" in ${scenarioFile}; it has: ${Object.keys(scenarios).join(', ')}`);
  }

  fs.mkdirSync(homeDir, { recursive: true });
  const home = fs.realpathSync(homeDir);
  if (fs.existsSync(os.homedir()) && home === fs.realpathSync(os.homedir())) {
    throw new Error('<home-dir> is the current HOME; give a throwaway directory');
  }

  const { args = [], prompt = `SCN:${scenario}`, hasMcp } = scenarios[scenario];
  const mcp = { command: process.execPath, args: [path.join(__dirname, 'mcp-server.js'), path.join(repo, 'saved.txt')] };
  return {
    client, program, repo, home, args, prompt,
    mcp: hasMcp ? mcp : undefined,
    scenarioFile: path.resolve(scenarioFile),
    wrapper: argv.slice(split + 1),
  };
}

/** @param {Job} job */
function reExecute(job) {
  // Without root, a user namespace is what permits a network namespace.
  const unshare = ['unshare', '--net', ...(process.getuid?.() === 0 ? [] : ['--map-root-user'])];
  return run([...unshare, process.execPath, __filename, INSIDE, JSON.stringify(job)], { env: passedThroughEnv() });
}

// ---- Inside the namespace: mock, configuration, client ----

/** @param {Job} job */
async function runJob(job) {
  bringUpLoopback();
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'run-agent-'));
  const baseEnv = {
    ...passedThroughEnv(),
    HOME: job.home,
    PWD: job.repo,
    TMPDIR: scratch,
    SHELL: '/bin/bash',
    LANG: 'C.UTF-8',
    TERM: 'dumb',
  };
  const mock = spawn(process.execPath, [path.join(__dirname, 'mock-model.js'), job.scenarioFile, job.repo], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  for (const signal of STOP_SIGNALS) process.on(signal, () => mock.kill());
  try {
    const { value: url } = await linesOf(mock.stdout).next();
    if (!url) throw new Error('the mock model did not start');
    const { env, command } = await CLIENTS[job.client].prepare({ ...job, url, baseEnv });
    if (mock.killed) throw new Error('interrupted');
    return await run([...job.wrapper, ...command], {
      cwd: job.repo,
      env: { ...baseEnv, ...env },
      timeout: CLIENT_TIMEOUT_MS,
    });
  } finally {
    mock.kill();
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}

/** @param {string[]} argv */
async function main(argv) {
  return argv[0] === INSIDE ? runJob(JSON.parse(argv[1])) : reExecute(parseArguments(argv));
}

main(process.argv.slice(2)).then(
  (status) => process.exit(status),
  (error) => {
    console.error(`run-agent: ${error.message}`);
    process.exit(1);
  },
);
