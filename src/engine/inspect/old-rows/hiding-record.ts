// Records what a job hides from one destination, and finds what it hides now and did not hide before.
import { randomBytes, scryptSync } from 'node:crypto';
import { nodeOf } from '../../../job/graph/declared.js';
import { upstream } from '../../../job/graph/topology.js';
import { jsonHash } from '../../../plugin/helpers/digest.js';
import { isWithin } from '../../../plugin/helpers/field-names.js';
import type { HidingRecord } from '../../../state/schema.js';
import { hidingByNode } from '../hiding.js';
import type { InspectedSource, Target } from '../inspection.js';

/** The streams that start together share a salt, so that a later run computes one slow digest for all of them. */
const NEW_SALT = randomBytes(16).toString('hex');
const slowDigests = new Map<string, string>();

/** Testing one guess of the secret against this takes as long as testing one against a stored password. */
function slowDigest(secret: string, salt: string): string {
  const id = `${salt} ${secret}`;
  if (!slowDigests.has(id)) slowDigests.set(id, scryptSync(secret, salt, 16).toString('hex'));
  return slowDigests.get(id)!;
}

/** The nodes that every document passes on its way to `writer`. */
function nodesOnEveryPath({ pipeline: { reader, flow } }: InspectedSource, writer: string): string[] {
  const passed = new Map([[reader.name, [reader.name]]]);
  for (const { name, inputs } of flow) {
    const paths = inputs.map((input) => passed.get(nodeOf(input))!);
    passed.set(name, [...paths.reduce((a, b) => a.filter((node) => b.includes(node))), name]);
  }
  return passed.get(writer)!;
}

export interface TargetHiding {
  record: HidingRecord;
  /** The nodes before the writer that hide anything. */
  nodes: string[];
  /** The paths whose values reach the writer as text, since they are masked or hashed. */
  textPaths: string[];
  /** The nodes that hide something which rows written under `saved` may hold in clear, or hidden in another way. */
  changedSince(saved: HidingRecord): string[];
}

export function describeHiding(
  source: InspectedSource,
  {
    node: writer,
    shape,
    destination,
  }: Pick<Target, 'node' | 'shape'> & { destination: Partial<Target['destination']> },
  salt = NEW_SALT,
): TargetHiding {
  const { pipeline, stream } = source;
  const feeding = [pipeline.reader, ...upstream(pipeline.flow, [writer.name])].map(({ name }) => name);
  const declared = [...hidingByNode(source)].filter(([node]) => feeding.includes(node));
  const onEveryPath = nodesOnEveryPath(source, writer.name);

  const digests = declared.flatMap(([node, { paths = [], method = null, secret }]) =>
    paths.flatMap((path) => {
      const digest = jsonHash([path, method, secret === undefined ? null : slowDigest(secret, salt)]);
      // A step hides more once no document can bypass it, so `!` records that none can.
      return [digest, ...(onEveryPath.includes(node) ? [`${digest}!`] : [])].map((id) => ({ node, id }));
    }),
  );
  const lists = declared.flatMap(([node, { keeps }]) => (keeps ? { node, fields: [...keeps] } : []));
  const { fields: written, hasUnfilledColumns = true } = destination;
  const delivered = stream.schema?.map(({ name }) => name);
  const limitingLists =
    written && hasUnfilledColumns ? [...lists, { node: writer.name, fields: written }] : lists;

  const record: HidingRecord = {
    digests: [...new Set(digests.map(({ id }) => id))],
    salt: declared.some(([, { secret }]) => secret !== undefined) ? salt : undefined,
    kept: [...lists.map(({ fields }) => fields), written, delivered].filter((each) => each !== undefined),
    keyIsDerived: shape.keyIsDerived ?? false,
  };
  return {
    record,
    nodes: [...new Set([...digests, ...lists].map(({ node }) => node))],
    textPaths: declared.flatMap(([, { paths = [], leavesText }]) => (leavesText ? paths : [])),
    changedSince(saved) {
      const keepsAllOf = (fields: string[], old: string[]): boolean =>
        old.every((path) => [...fields, ...stream.key].some((field) => isWithin(path, field)));
      const changed = [
        ...digests.filter(({ id }) => !saved.digests.includes(id)),
        ...limitingLists.filter(({ fields }) => !saved.kept.some((old) => keepsAllOf(fields, old))),
      ];
      return [...new Set(changed.map(({ node }) => node))];
    },
  };
}
