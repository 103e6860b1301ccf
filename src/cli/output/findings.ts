import type { Finding } from '../../plugin/errors.js';
import { indented } from './format.js';

export function findingsText(findings: readonly (Finding & { stream?: string | null })[]): string[] {
  return findings
    .toSorted((a, b) => a.level.localeCompare(b.level))
    .map(
      ({ level, rule, stream, message, fix }) =>
        `\n${level}: ${rule}${stream ? ` (${stream})` : ''}\n${indented(`${message}\nFix: ${fix}`, '  ')}`,
    );
}

export function hasFatal(findings: readonly Finding[]): boolean {
  return findings.some(({ level }) => level === 'fatal');
}
