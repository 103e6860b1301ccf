import { CLI, startNode, type NodeOptions } from '../../scripts/node-process.js';

/** Adds the lines that `--json` has printed. */
export function withJson<Result extends { stdout: string }>(args: string[], result: Result) {
  const lines = args.includes('--json') ? result.stdout.split('\n').filter(Boolean) : [];
  const jsonLines = lines.map((line) => JSON.parse(line));
  return { ...result, json: jsonLines[0], jsonLines };
}

/** Starts the built CLI. Await `done` for its result, or `kill()` it, or `signal()` it first. */
export function startCli(args: string[], options: NodeOptions) {
  const child = startNode([CLI, ...args], options);
  const done = child.done.then((result) => withJson(args, result));
  return { ...child, done, kill: () => child.kill().then(() => done) };
}
