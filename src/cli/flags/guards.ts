// Keeps a secret that was typed in the wrong place out of the error that follows.
import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { isUrl } from '../../job/file/location.js';
import { HIDDEN, type Redact, redactor } from '../../job/secrets/redact.js';
import { isSecretName } from '../../plugin/helpers/secret-names.js';

/** As in user:password@host. */
const LOGIN = /:.*@/s;
/** The redactor finds the password of such a URL in any message. */
const WHOLE_URL = /^[\w+:]+:\/\/\S*$/;

/** Of an unknown option or command, only the name is shown: it may be a misspelt --api-key=… or -Dpassword=…. */
function nameOnly(argument: string): string {
  const name = /^(-[^-]|[\w.-]+=)(?=.)/s.exec(argument)?.[0];
  if (name !== undefined) return name + HIDDEN;
  return WHOLE_URL.test(argument) ? argument : argument.replace(LOGIN, `:${HIDDEN}@`);
}

/** Removes secrets from a usage error, which quotes the argument that it is about. */
export function usageRedactor(args: string[]): Redact {
  // A URL may stand alone, or after `--flag=` or `NAME=`.
  const redact = redactor(args.map((each) => each.replace(/^([\w-]+=)+/, '')));
  return (text) => redact(text.replace(/(?<=^error: unknown (?:option|command) ').*(?=')/s, nameOnly));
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
