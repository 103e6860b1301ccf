// Checks of the command line that Commander does not make. Their errors never quote what may be a secret.
import { existsSync } from 'node:fs';
import type { Command, Option } from 'commander';
import { isUrl } from '../../job/file/location.js';
import { HIDDEN, type Redact, redactor } from '../../job/secrets/redact.js';
import { requireLocalPath } from '../../plugin/helpers/local-path.js';
import { isSecretName } from '../../plugin/helpers/secret-names.js';
import { repeated } from './values.js';

/** As in user:password@host. */
const LOGIN = /:.*@/s;
/** The redactor finds the password of such a URL in any message. */
const WHOLE_URL = /^[\w+:]+:\/\/\S*$/;

/** Hides the value of an unknown option or command, because it may be a misspelt --api-key=… or -Dpassword=…. */
function hideValue(argument: string): string {
  const name = /^(-[^-]|[\w.-]+=)(?=.)/s.exec(argument)?.[0];
  if (name !== undefined) return name + HIDDEN;
  return WHOLE_URL.test(argument) ? argument : argument.replace(LOGIN, `:${HIDDEN}@`);
}

/** Removes secrets from a usage error, which quotes the argument that it is about. */
export function usageRedactor(args: string[]): Redact {
  // A URL may stand alone, or after `--flag=` or `NAME=`.
  const redact = redactor(args.map((each) => each.replace(/^([\w-]+=)+/, '')));
  return (text) => redact(text.replace(/(?<=^error: unknown (?:option|command) ').*(?=')/s, hideValue));
}

/** Refuses a job argument that is no file and looks like a secret, before a message can name it as a missing job. */
export function refuseSecretArguments(command: Command): void {
  // The first argument names a job. Any argument after it is a key or a value, unless the command takes several jobs.
  const jobs = command.registeredArguments[0]?.variadic ? command.args : command.args.slice(0, 1);
  for (const [index, argument] of jobs.entries()) {
    if (isUrl(argument) || WHOLE_URL.test(argument) || existsSync(argument)) continue;
    const subject = `error: argument ${index + 1}`;
    if (isSecretName(/^([\w.-]+)=/.exec(argument)?.[1] ?? ''))
      command.error(`${subject} sets a variable; put -p before it`);
    if (LOGIN.test(argument))
      command.error(`${subject} is no file, and seems to hold a password; a job's URL starts with https://`);
  }
}

const PATH_VALUE = /<(file|folder|path)>/;

/** Refuses a URL in any flag whose help calls its value a file, a folder or a path. */
export function refuseUrlsAsPaths(command: Command): void {
  const values = command.opts<Partial<Record<string, string | string[]>>>();
  for (const option of command.options.filter(({ flags }) => PATH_VALUE.test(flags))) {
    for (const path of [values[option.attributeName()] ?? []].flat())
      requireLocalPath(path, `--${option.name()}`);
  }
}

const collectsValues = (option: Option): boolean => option.variadic || option.parseArg === repeated;

/**
 * Commander keeps only the last value of a flag that is given twice. This makes that a usage error, in `command` and
 * all its subcommands. Call it after every flag has been added.
 */
export function refuseRepeatedFlags(command: Command): void {
  for (const option of command.options.filter((each) => !collectsValues(each))) {
    const values = new Set<unknown>();
    command.on(`option:${option.name()}`, (value: unknown) => {
      if (values.add(value).size > 1)
        command.error(`error: option '${option.flags}' is given more than once, but it takes one value`);
    });
  }
  for (const subcommand of command.commands) refuseRepeatedFlags(subcommand);
}
