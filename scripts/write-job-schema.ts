// `npm run schema`: writes job.schema.json anew. Run it after changing an option.
import { writeFileSync } from 'node:fs';
import { JOB_SCHEMA_FILE, jobSchemaText } from './job-schema.js';

writeFileSync(JOB_SCHEMA_FILE, await jobSchemaText());
