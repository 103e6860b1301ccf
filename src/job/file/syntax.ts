// Shows a setting in the syntax of a job's own file, so that the user can copy it from a message.
import { isObject, type Json } from '../../plugin/helpers/json.js';
import type { Job } from '../job.js';
import type { SourceFile } from '../source-file.js';

/** The texts in a setting must be plain words, since YAML gets them without quotes. */
export function describeSyntax({
  path,
  settingsKey,
  impliedRisks = [],
}: SourceFile): Pick<Job, 'settingLine' | 'settingsPlace' | 'acceptLine'> {
  const isJson = settingsKey !== undefined || path.toLowerCase().endsWith('.json');
  const format = (value: Json): string => {
    if (Array.isArray(value)) return `[${value.map(format).join(', ')}]`;
    if (!isObject(value)) return isJson ? JSON.stringify(value) : String(value);
    const entries = Object.entries(value).map(([key, each]) => settingLine(key, each ?? null));
    return `{ ${entries.join(', ')} }`;
  };
  const settingLine = (key: string, value: Json): string => `${format(key)}: ${format(value)}`;
  const settingsPlace = settingsKey ? `\`${settingsKey}\`` : 'the job';
  return {
    settingLine,
    settingsPlace,
    acceptLine(accepted) {
      const rules = accepted.filter((rule) => !impliedRisks.includes(rule));
      return `put \`${settingLine('accept', rules)}\` in ${settingsPlace}.`;
    },
  };
}
