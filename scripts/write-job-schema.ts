// `npm run schema`: writes job.schema.json and docs/options.md anew. Run it after changing an option.
import { writeFileSync } from 'node:fs';
import { JOB_SCHEMA_FILE, jobSchemaText } from './job-schema.js';
import { OPTION_REFERENCE_FILE, optionReferenceText } from './option-reference.js';

writeFileSync(JOB_SCHEMA_FILE, await jobSchemaText());
writeFileSync(OPTION_REFERENCE_FILE, await optionReferenceText());
