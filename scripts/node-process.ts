import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { ROOT } from './paths.js';
import { tether } from './tether.js';

/** The built command line, as users run it. */
export const CLI = join(ROOT, 'dist/cli.js');

export interface NodeOptions {
  /** Added to this process's variables. `undefined` unsets one. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** `inherit` shows standard error instead of collecting it. */
  stderr?: 'pipe' | 'inherit';
}

/** A developer's shell may point these at production, so a child has them only when it is given them. */
const NOT_INHERITED = { MONGODB_URL: undefined, CLICKHOUSE_URL: undefined, TIDEMARK_STATE: undefined };

export function childEnv(env?: NodeJS.ProcessEnv) {
  return { ...process.env, ...NOT_INHERITED, ...env };
}

/** Starts Node with `args`, and does not wait for it. */
export function startNode(args: string[], { env, cwd, stderr = 'pipe' }: NodeOptions = {}) {
  const child = spawn(process.execPath, args, {
    cwd,
    env: childEnv(env),
    stdio: ['ignore', 'pipe', stderr],
  });
  tether(child);

  const output = { stdout: '', stderr: '' };
  child.stdout?.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr?.setEncoding('utf8').on('data', (text) => (output.stderr += text));

  const done = once(child, 'close').then(() => ({
    /** Null when a signal ended the process. */
    status: child.exitCode,
    signal: child.signalCode,
    ...output,
  }));

  return {
    pid: child.pid!,
    /** What it has printed so far. */
    output,
    done,
    signal: (signal: NodeJS.Signals) => void child.kill(signal),
    /** Sends SIGKILL, and waits for the end. */
    kill() {
      child.kill('SIGKILL');
      return done;
    },
  };
}

/** Runs Node to its end, and throws unless it succeeds. */
export async function runNode(args: string[], options?: NodeOptions) {
  const { status, signal, stdout, stderr } = await startNode(args, options).done;
  if (status !== 0) throw new Error(`${args.join(' ')} ended with ${status ?? signal}:\n${stdout}${stderr}`);
  return stdout;
}
