// Reads an export and checks all of it, so that an import can be refused before it changes anything.
import { z } from 'zod';
import { isObject } from '../../plugin/helpers/json.js';
import { storedStateSchema } from '../schema.js';
import { computeChecksum, FORMAT, type LONG_LISTS, VERSION } from './format.js';
import { type ExportInput, parseExport, refusal } from './parse.js';
import { Spool, SpooledList } from './spool.js';

type Items<Name extends keyof typeof LONG_LISTS> = Iterable<z.output<(typeof LONG_LISTS)[Name]>>;

/** A list has checked its items while they were read. This reports the result at its place in the export. */
function longList<Name extends keyof typeof LONG_LISTS>(): z.ZodType<Items<Name>> {
  return z.custom<Items<Name>>().superRefine((list, context) => {
    const path = list instanceof SpooledList ? list.damagedAt : [];
    if (path) context.addIssue({ code: 'custom', path: [...path] });
  });
}

const exportSchema = z.object({
  format: z.literal(FORMAT),
  version: z.literal(VERSION),
  job: z.string(),
  exportedAt: z.string(),
  checksum: z.string(),
  streams: z.array(
    z.object({
      node: z.string(),
      stream: z.string(),
      generation: z.int().nullable(),
      state: storedStateSchema,
      rejects: longList<'rejects'>(),
      areas: longList<'areas'>().optional(),
    }),
  ),
  shared: z.record(z.string(), z.json()).optional(),
});

/** An export that has passed all checks. */
export interface ParsedExport extends z.output<typeof exportSchema> {
  /** Frees the temporary file. The rejects and the plugin state cannot be read after that. */
  close: () => void;
}

async function checkExport(
  data: unknown,
  { name, stop }: ExportInput,
): Promise<z.output<typeof exportSchema>> {
  if (!isObject(data) || data.format !== FORMAT) throw refusal(name, 'is not an export of Tidemark state');
  if (Number(data.version) > VERSION)
    throw refusal(name, `has format ${Number(data.version)}, from a newer release`, 'Upgrade Tidemark.');
  if (data.version === 1) throw refusal(name, 'has format 1, from before the first release');
  const parsed = exportSchema.safeParse(data);
  if (!parsed.success) throw refusal(name, `is damaged at ${parsed.error.issues[0]!.path.join('.')}`);
  if ((await computeChecksum(data, stop)) !== parsed.data.checksum)
    throw refusal(name, 'does not match its checksum, so it was changed or damaged');
  return parsed.data;
}

/** Reads the input once, to its end. The caller must close the result. */
export async function readExport(input: ExportInput): Promise<ParsedExport> {
  const spool = new Spool();
  try {
    const checked = await checkExport(await parseExport(input, spool), input);
    return { ...checked, close: spool.close.bind(spool) };
  } catch (error) {
    spool.close();
    throw error;
  }
}
