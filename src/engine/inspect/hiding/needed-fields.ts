// A reader delivers the key, the cursor and the flag of soft deletes whatever its options leave out. Options that
// drop one of them would hide nothing, so they are refused.
import type { Finding } from '../../../plugin/errors.js';
import { isWithin, quoteForJob } from '../../../plugin/helpers/field-names.js';
import type { InspectedSource } from '../inspection.js';

export function neededFieldFindings({ stream, pipeline }: InspectedSource): Finding[] {
  const needed = [
    ...stream.key.map((field) => ({ field, role: 'the key', step: 'hash' })),
    { field: pipeline.incremental?.cursor, role: 'the cursor', step: 'drop' },
    { field: pipeline.deletes?.field, role: '`deletes.field`', step: 'drop' },
  ];
  return (stream.hides?.paths ?? []).flatMap((path): Finding[] => {
    const found = needed.find(({ field }) => field !== undefined && isWithin(path, field));
    if (!found) return [];
    const { field, role, step } = found;
    const options = step === 'hash' ? ", secret: '${HASH_SECRET}'" : '';
    return [
      {
        level: 'fatal',
        rule: 'hidden-field-needed',
        message: `The reader's projection drops ${path}, but that would be copied all the same, since it is ${path === field ? role : `a part of ${role}`}.`,
        fix: `Take it out of the projection. To hide it, add the step \`{ use: ${step}, fields: [${quoteForJob(path)}]${options} }\` to \`transform\`.`,
      },
    ];
  });
}
