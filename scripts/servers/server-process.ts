import { spawn, type ChildProcess } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { tempFolder, tether } from '../tether.js';
import { waitFor } from '../wait-for.js';

export interface Server {
  readonly url: string;
  /** Changes with every restart. */
  readonly pid: number;
  /** SIGKILL. The data stays, for `restart()`. */
  kill(): Promise<void>;
  /** Kills the server if it is running, then starts it on the same port and data. */
  restart(): Promise<void>;
  /** Ends the server for good, and removes its data unless the caller chose the folder. */
  stop(): Promise<void>;
}

interface Recipe {
  name: string;
  url: string;
  /** Where to keep the data. The default is a temp folder. */
  folder?: string;
  env?: NodeJS.ProcessEnv;
  /** Whom to run it as. The default is this process's user. */
  user?: { uid: number; gid: number };
  /** Ends it at once, when its data is not kept. The default is SIGKILL. */
  quitSignal?: NodeJS.Signals;
  /** Fills the folder, before the first start only. */
  initialize?(folder: string): Promise<unknown>;
  /** Writes the server's configuration into its folder, and gives the command line. */
  prepare(folder: string): [command: string, ...args: string[]];
  /** Whether the server is up. A rejection means "not yet". */
  answers(): Promise<boolean>;
}

const LOG_TAIL_CHARACTERS = 2000;

/** One server in one child process. */
export class ServerProcess implements Server {
  readonly url: string;
  readonly #recipe: Recipe;
  readonly #temp?: ReturnType<typeof tempFolder>;
  readonly #folder: string;
  #child!: ChildProcess;
  #closed!: Promise<unknown>;

  static async start(recipe: Recipe) {
    const server = new ServerProcess(recipe);
    try {
      await recipe.initialize?.(server.#folder);
      await server.#launch();
      return server;
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  private constructor(recipe: Recipe) {
    this.url = recipe.url;
    this.#recipe = recipe;
    this.#folder = recipe.folder ?? (this.#temp = tempFolder(recipe.name, process.env.TEST_DATA_FOLDER)).path;
    mkdirSync(this.#folder, { recursive: true });
  }

  get pid() {
    return this.#child.pid!;
  }

  kill() {
    return this.#end('SIGKILL');
  }

  async restart() {
    await this.kill();
    await this.#launch();
  }

  async stop() {
    // A clean shutdown takes seconds, and is worth them only when the data is kept.
    await this.#end(this.#temp ? (this.#recipe.quitSignal ?? 'SIGKILL') : 'SIGTERM');
    await this.#temp?.remove();
  }

  async #end(signal: NodeJS.Signals) {
    this.#child?.kill(signal);
    await this.#closed;
  }

  async #launch() {
    const { name, env, user, prepare, answers } = this.#recipe;
    const [command, ...args] = prepare(this.#folder);
    const child = spawn(command, args, {
      ...user,
      cwd: this.#folder,
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    tether(child);
    this.#child = child;
    this.#closed = new Promise((resolve) => child.once('close', resolve));

    let log = '';
    const keep = (text: unknown) => (log = (log + text).slice(-LOG_TAIL_CHARACTERS));
    child.on('error', keep);
    child.stdout.on('data', keep);
    child.stderr.on('data', keep);

    await waitFor(`${name} to answer`, async () => {
      if (child.exitCode === null && child.signalCode === null) return answers().catch(() => false);
      await this.#closed;
      throw new Error(`${name} ended while starting:\n${log}`);
    });
  }
}

/** Starts servers side by side. If one fails, the others are stopped. */
export async function allStarted<T extends Pick<Server, 'stop'>>(starting: Promise<T>[]) {
  try {
    return await Promise.all(starting);
  } catch (error) {
    await Promise.allSettled(starting.map(async (server) => (await server).stop()));
    throw error;
  }
}
