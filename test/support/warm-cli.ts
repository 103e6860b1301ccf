// Starting Node and loading modules is most of a short command. So those that a test only waits for reuse a process.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { childEnv, type NodeOptions } from '../../scripts/node-process.js';
import { tether } from '../../scripts/tether.js';

interface Ended {
  status: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

const MAIN = fileURLToPath(new URL('warm-cli-main.js', import.meta.url));
const idle: WarmCli[] = [];

class WarmCli {
  readonly #child = spawn(process.execPath, [MAIN], {
    env: childEnv(),
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  #output = { stdout: '', stderr: '' };
  #onOutput = () => {};
  #onClose = () => void idle.splice(0, idle.length, ...idle.filter((each) => each !== this));

  constructor() {
    tether(this.#child);
    for (const name of ['stdout', 'stderr'] as const) {
      this.#child[name]!.setEncoding('utf8').on('data', (text) => {
        this.#output[name] += text;
        this.#onOutput();
      });
    }
    this.#child.on('error', () => {}).on('close', () => this.#onClose());
  }

  run(args: string[], { env, cwd }: NodeOptions) {
    const end = randomUUID();
    const output = (this.#output = { stdout: '', stderr: '' });
    const whileIdle = this.#onClose;
    let isRunning = true;
    const done = new Promise<Ended>((resolve) => {
      this.#onClose = () =>
        resolve({ status: this.#child.exitCode, signal: this.#child.signalCode, ...output });
      this.#onOutput = () => {
        const [[stdout, status], [stderr, rest]] = [output.stdout.split(end), output.stderr.split(end)];
        if (!isRunning || !status?.endsWith('\n') || rest === undefined) return;
        isRunning = false;
        this.#onClose = whileIdle;
        idle.push(this);
        resolve({ status: Number(status), signal: null, stdout: stdout!, stderr: stderr! });
      };
    });
    this.#child.send({ args, env: childEnv(env), cwd, end });
    return { done, kill: () => void (isRunning && this.#child.kill('SIGKILL')) };
  }
}

/** Whether a command's variables allow it: Node reads some only as it starts. */
export function canRunWarm({ env = {} }: NodeOptions) {
  return !process.env.TEST_COLD_CLI && Object.keys(env).every((name) => !/^(NODE_|TZ$|LANG$|LC_)/.test(name));
}

export function runWarm(args: string[], options: NodeOptions) {
  return (idle.pop() ?? new WarmCli()).run(args, options);
}
