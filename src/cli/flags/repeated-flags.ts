import type { Command, Option } from 'commander';
import { repeated } from './values.js';

const collectsValues = (option: Option): boolean => option.variadic || option.parseArg === repeated;

/**
 * Commander keeps only the last value of a flag that is given twice. This makes that a usage error, in `command` and
 * all its subcommands. Call it after every flag has been added. The error quotes no value, since one may be a secret.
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
