// Finds the tables that a rebuild covers, and asks their writers what has to be done. It changes nothing.
import { fill } from '../../job/variables.js';
import { upstream } from '../../job/graph/topology.js';
import type { FlowNode, Job } from '../../job/job.js';
import type { Finding } from '../../plugin/errors.js';
import { jsonHash } from '../../plugin/helpers/digest.js';
import type { Rebuild, RebuildRequest } from '../../plugin/tables/rebuild.js';
import { formatEndpoint } from '../../state/rules/endpoints.js';
import { destinationRecord } from '../../state/rules/destinations.js';
import type { Inspection, Target } from '../inspect/inspection.js';
import { isFatal } from '../runtime/findings.js';
import { retryReadOnly } from '../runtime/retry.js';

/** One stream at one of its writers, with the table that is in use. */
export interface Feed {
  inspection: Inspection;
  target: Target;
}

export interface PlannedTable {
  name: string;
  /** The job's streams that write to it. */
  feeds: Feed[];
  rebuild: Rebuild;
}

export interface RebuildPlan {
  tables: PlannedTable[];
  /** Says why, for each table that is left as it is. */
  skipped: string[];
  findings: Finding[];
}

export function needsFilling({ rebuild: { stage } }: PlannedTable): boolean {
  return stage === 'new' || stage === 'begun';
}

/** The names of one stream's writers among `feeds`. */
export function writersFeeding(feeds: readonly Feed[], label: string): string[] {
  return feeds.flatMap(({ inspection, target }) => (inspection.label === label ? target.node.name : []));
}

/** The writer, and the steps that its documents go through. */
export function nodesOf({ inspection, target }: Feed): FlowNode[] {
  return upstream(inspection.pipeline.flow, [target.node.name]);
}

/**
 * What a step with saved state lets through depends on all earlier runs, and a new load cannot repeat that. The rows of
 * such a stream are carried over from the old table.
 */
export function canLoadAgain(feed: Feed): boolean {
  return !nodesOf(feed).some(({ name }) => feed.inspection.transforms.get(name)?.stateful);
}

function hashFeeds(job: Job, feeds: readonly Feed[]): string {
  return jsonHash(
    feeds.map((feed) => {
      const { label, stream, pipeline, survey } = feed.inspection;
      const { source, filter, projection } = stream;
      const nodes = nodesOf(feed).map(({ inputs, spec }) => [inputs, fill(spec.settings, job.variables, [])]);
      const cursor = [survey.spec?.field, survey.cursor?.initial, pipeline.incremental?.changeStream];
      const deletes = [pipeline.deletes?.field, pipeline.deletes?.equals];
      return [
        label,
        source.name,
        source.instance,
        filter,
        projection,
        cursor,
        deletes,
        job.redact(JSON.stringify(nodes)),
      ];
    }),
  );
}

function groupByTable(inspections: readonly Inspection[]): Feed[][] {
  const groups = new Map<string, Feed[]>();
  for (const inspection of inspections)
    for (const target of inspection.targets) {
      const place = formatEndpoint(target.destination.endpoint);
      groups.set(place, [...(groups.get(place) ?? []), { inspection, target }]);
    }
  return [...groups.values()];
}

/** Whatever would refuse a run refuses a rebuild too, unless the new table solves it. */
function checkFeed({ inspection, target }: Feed, solvedRules: ReadonlySet<string>): Finding[] {
  const { endpoint } = target.destination;
  const findings = inspection.findings.filter((each) => isFatal(each) && !solvedRules.has(each.rule));
  if (!destinationRecord(inspection.state, endpoint).purge) return findings;
  const message = `${endpoint.name} still has old rows that a run was to remove, and a rebuild would carry them over.`;
  return [...findings, { level: 'fatal', rule: 'rebuild-old-rows', message, fix: 'Run the job first.' }];
}

export async function planRebuild(
  job: Job,
  inspections: readonly Inspection[],
  request: Omit<RebuildRequest, 'jobDigest'>,
): Promise<RebuildPlan> {
  const tables: PlannedTable[] = [];
  const skipped: string[] = [];
  for (const feeds of groupByTable(inspections)) {
    const { inspection, target } = feeds.find((feed) => feed.target.destination.isOwn) ?? feeds[0]!;
    const { name } = target.destination.endpoint;
    const rebuild = await retryReadOnly(inspection.retryPolicy, async () =>
      target.destination.planRebuild?.({ ...request, jobDigest: hashFeeds(job, feeds) }),
    );
    if (typeof rebuild === 'object') tables.push({ name, feeds, rebuild });
    else skipped.push(rebuild ?? `The writer of ${name} cannot rebuild it.`);
  }

  const toFill = tables.filter(needsFilling);
  const solvedRules = new Set(tables.flatMap(({ rebuild }) => rebuild.solvedRules));
  const findings = [
    ...toFill.flatMap(({ feeds }) => feeds.flatMap((feed) => checkFeed(feed, solvedRules))),
    ...toFill.flatMap(({ rebuild }) => rebuild.findings),
  ];
  return { tables, skipped, findings: [...new Map(findings.map((each) => [each.message, each])).values()] };
}
