import { join } from 'node:path';
import type { Observer } from '../../engine/runtime/context.js';
import { formatProblem } from '../../engine/runtime/findings.js';
import { layerFromData, merge, mergeLayers, readLayers } from '../../job/file/layers.js';
import { absoluteLocation, baseDirectory } from '../../job/file/location.js';
import { type JobHeader, reviveJobHeader } from '../../job/load.js';
import type { SourceFile } from '../../job/source-file.js';
import { escapeVariables, type Variables } from '../../job/variables.js';
import type { JsonObject } from '../../plugin/helpers/json.js';
import { FILES } from '../manifest.js';
import { openBundle } from '../open/open.js';
import { isBundle } from '../recognize.js';

/** A job to pack. */
export interface JobSource {
  header: JobHeader;
  layers: SourceFile[];
  /** One native job with its variables unfilled. The files' comments and overridden values are not packed. */
  data: JsonObject;
  /** Where its plugins and their files are looked for. */
  code: string;
  /** If the job comes from a bundle, that bundle's files. Some may be there only because of --include. */
  bundledFiles?: string[];
  notes: string[];
}

type SourceParts = Pick<JobSource, 'layers' | 'code' | 'bundledFiles' | 'notes'>;

/** A DataX file keeps its unset variables as variables, although a run would treat them as text. */
async function readFiles(location: string, parameters: Variables): Promise<SourceParts> {
  const layers = await readLayers(location, parameters, true);
  const { findings = [], fixed = [] } = layers.at(-1)!;
  const notes = fixed.map((name) => `The variable ${name} shapes the job, so its present value is packed.`);
  return { layers, code: baseDirectory(location), notes: [...findings.map(formatProblem), ...notes] };
}

async function readBundled(location: string, log: Observer['log']): Promise<SourceParts> {
  const { file, definition, manifest, unpacked } = await openBundle(location, log);
  const layer = layerFromData(file, definition.data);
  const bundledFiles = manifest.files
    .map(({ path }) => path)
    .filter((path) => path.startsWith(`${manifest.code}/${FILES}/`) && !path.includes('/node_modules/'))
    .map((path) => join(unpacked, path));
  return { layers: [layer], code: definition.code, bundledFiles, notes: [] };
}

/** `given` is a job file, a URL, or a bundle that is packed again. */
export async function readSource(
  given: string,
  parameters: Variables,
  log: Observer['log'],
): Promise<JobSource> {
  const location = absoluteLocation(given);
  const read = await (isBundle(location) ? readBundled(location, log) : readFiles(location, parameters));
  const merged = mergeLayers(read.layers);
  const header = reviveJobHeader({ files: read.layers.map(({ path }) => path), data: merged }, parameters);
  // The job's name is packed, so that renaming the bundle's file does not rename the job.
  const name = escapeVariables(header.name);
  return { ...read, header, data: merge({ name, ...merged }, { extends: null, $schema: null }) };
}
