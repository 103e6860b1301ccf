// The `command` hook, which runs a program and tells it what happened.
import { basename } from 'node:path';
import { z } from 'zod';
import { type HookFacts, type HookPlugin, isSecretName, option } from '../../src/plugin/index.js';
import { runProgram } from './program.js';

const INTERPRETER = /^((ba|da|z|k)?sh|node|python[\d.]*|ruby|perl|php|pwsh)$/;
/** After one of these flags comes the program's text or a module's name, and not a file. */
const INLINE = /^-([a-z]*c|m|-eval|-print|command)$/i;
const SCRIPT = /^[^\s-]\S*\.(\w*sh|[cm]?js|py|rb|pl|php|ps1)$/;

/**
 * Lists the files that a bundle must pack: the program unless it is on PATH, and an interpreter's script. Other
 * arguments may be data or remote paths.
 */
function filesInCommand([program = '', ...args]: string[]): string[] {
  const own = basename(program) === program ? [] : [program];
  if (!INTERPRETER.test(basename(program))) return own;
  const first = args.find((arg) => INLINE.test(arg) || !arg.startsWith('-')) ?? '';
  return SCRIPT.test(first) || /^\.\.?\/\S+$/.test(first) ? [...own, first] : own;
}

/** This is far below the system's limit for one variable. The program gets the whole text on standard input. */
const LONGEST_VARIABLE = 4000;

const word = z
  .union([option.text, z.boolean().transform(String)], 'must be text')
  .refine((text) => !text.includes('\0'), 'must not hold a NUL character');

const optionsSchema = z.strictObject({
  command: z
    .array(word, 'must be a list of the program and its arguments, such as [./notify.sh, --quiet]')
    .refine(([program]) => program, 'must start with a program')
    .describe('The program and its arguments. No shell reads them.'),
  env: z
    .record(z.string().regex(/^[A-Za-z_]\w*$/), word)
    .default({})
    .describe("Variables to add to Tidemark's own."),
});

/** Every variable is set, even if empty, so that none is inherited from a hook that started this run. */
function buildVariables({ event, job, text, startedAt, state, result }: HookFacts): Record<string, string> {
  const facts = {
    EVENT: event,
    JOB: job,
    TEXT: text,
    STARTED_AT: startedAt,
    // Not TIDEMARK_STATE, which would send any job that the hook runs to this job's file.
    STATE_FILE: state,
    STATUS: result?.status,
    RUN: result?.run,
    SECONDS: result?.seconds,
    READ: result?.read,
    WRITTEN: result?.written,
    REJECTED: result?.rejected,
    AUDIT_COMPARED: result?.audit.compared,
    AUDIT_REPAIRED: result?.audit.repaired,
    AUDIT_DELETED: result?.audit.deleted,
    ERROR: result?.error,
  };
  return Object.fromEntries(
    Object.entries(facts).map(([name, value]) => {
      const text = String(value ?? '').replaceAll('\0', '');
      return [`TIDEMARK_${name}`, text.slice(0, LONGEST_VARIABLE)];
    }),
  );
}

export const hook: HookPlugin<z.output<typeof optionsSchema>> = {
  kind: 'hook',
  description: 'Runs a program, which is told what happened.',
  options: optionsSchema,
  // Output is logged line by line, so each line of a secret must be hidden by itself.
  secrets: ({ env }) =>
    Object.entries(env).flatMap(([name, value]) =>
      [name, name.toUpperCase()].some(isSecretName) ? value.split(/\r?\n/) : [],
    ),
  files: ({ command }) => filesInCommand(command),
  create: ({ command, env }, { directory }) => ({
    call(facts, context) {
      const place = { cwd: directory, env: { ...process.env, ...env, ...buildVariables(facts) } };
      return runProgram(command, place, `${JSON.stringify(facts)}\n`, context);
    },
  }),
};
