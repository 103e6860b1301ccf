import { applyRules, type Rule, SyncError } from '../../plugin/errors.js';
import { formatList } from '../../plugin/helpers/text.js';
import type { Scripts } from '../../plugin/writer.js';
import { isLoaded, needsPostSqlFirst, needsPreSql, withoutLoadCycle } from '../../state/rules/load-cycle.js';
import { loadStream } from '../../state/store/revisions.js';
import { accepts } from '../inspect/checks/accept.js';
import { whyReplayDuplicates } from '../inspect/checks/duplicates.js';
import type {
  InspectedSource,
  Inspection,
  LoadStepFacts,
  StreamFacts,
  Target,
} from '../inspect/inspection.js';
import type { GroupState, LoadStep } from '../run/load-step.js';
import type { Context } from '../runtime/context.js';
import {
  asCycleMember,
  openLoadCycle,
  runPostSql,
  runPreSql,
  type ScriptKind,
  type Statement,
} from './statements.js';

/** One stream's preSql and postSql. */
export interface StreamScripts {
  label: string;
  /** By writer. */
  scripts: Map<string, Scripts>;
  isIncremental: boolean;
}

/** The load step of streams with preSql or postSql: check all, run preSql, write all, run postSql. */
export class ScriptStep implements LoadStep {
  private readonly streams: Map<string, StreamScripts>;

  constructor(
    streams: StreamScripts[],
    private readonly context: Pick<Context, 'job' | 'options'>,
  ) {
    this.streams = new Map(streams.map((stream) => [stream.label, stream]));
  }

  describe(label: string, hasPrepared: boolean): LoadStepFacts {
    return {
      statementsFor: (writer) => {
        const scope = this.streams.get(label)?.scripts.get(writer)?.scope;
        return this.listStatements('preSql').flatMap((each) => (each.scope === scope ? each.text : []));
      },
      preparationFor: ({ scriptRunner }) => {
        const { destructiveStatement, deferredRules = [] } = scriptRunner ?? {};
        return {
          removes: destructiveStatement ? (destructiveStatement.total ? 'all' : 'some') : 'nothing',
          deferredRules,
        };
      },
      startingState: (source, targets) =>
        !this.context.options.byKeyOnly && shouldRestartCopy(source, targets)
          ? withoutLoadCycle(source.saved.state)
          : source.saved.state,
      isPending: (state) => !hasPrepared && !state.loadCycle,
      checkStream: (stream) => applyRules(SCRIPT_RULES, stream),
    };
  }

  /** Full copies go on only all together. Otherwise preSql would erase the rows of a stream that is not copied again. */
  requireStreams(labels: string[]): void {
    const all = [...this.streams.values()];
    const present = new Set(labels);
    const absent = all.map(({ label }) => label).filter((label) => !present.has(label));
    if (absent.length === 0 || all.every(({ isIncremental }) => isIncremental)) return;
    throw SyncError.refused(
      `It shares a table or a preSql or postSql statement with ${formatList(absent)}, and they are only copied together.`,
      this.context.options.stream === undefined ? undefined : 'Run without --stream.',
    );
  }

  isUnfinished(members: Inspection[]): boolean {
    return needsPostSqlFirst(members.map(asCycleMember));
  }

  async prepare(group: GroupState): Promise<boolean> {
    const { members } = group;
    if (members.every(isInLoadCycle) || this.listStatements('preSql').length === 0) return false;
    if (needsPreSql(members.map(asCycleMember)))
      await runPreSql(group, this.listStatements('preSql', members));
    return true;
  }

  async begin(group: GroupState): Promise<Inspection[]> {
    return group.members.every(isInLoadCycle) ? group.members : openLoadCycle(group);
  }

  /** A second copy of a stream would need preSql again, and that would erase what the others have written. */
  reasonToSkip(member: Inspection): string | undefined {
    if (member.pipeline.incremental || !isLoaded(asCycleMember(member))) return undefined;
    return 'An earlier run copied this stream, and this one finishes those grouped with it. Its changes since come with the next run.';
  }

  async isLoaded({ members, context }: GroupState): Promise<boolean> {
    for (const { saved, pipeline } of members) {
      const { state } = await loadStream(context.store, saved.key);
      if (!isLoaded(asCycleMember({ state, pipeline }))) return false;
    }
    return true;
  }

  finish(group: GroupState): Promise<void> {
    return runPostSql(group, this.listStatements('postSql', group.members));
  }

  explain(member: Inspection): { before: string[]; after: string[] } {
    const format = (kind: ScriptKind, remark: string): string[] =>
      this.listStatements(kind, [member]).map(
        ({ text }) => `-- ${kind}${remark}\n${this.context.job.redact(text)}`,
      );
    const isOpen = isInLoadCycle(member);
    return {
      before: format(
        'preSql',
        isOpen && !this.isUnfinished([member]) ? ', which has run and is not repeated' : '',
      ),
      after: format('postSql', isOpen ? ', which has not succeeded yet' : ''),
    };
  }

  /** The statements of these streams in order. A list that several streams have counts once. */
  private listStatements(
    kind: ScriptKind,
    streams: Iterable<{ label: string }> = this.streams.values(),
  ): Statement[] {
    const seen = new Set<string>();
    return [...streams].flatMap(({ label }) =>
      [...this.streams.get(label)!.scripts].flatMap(([writer, { scope, [kind]: list }]) => {
        const id = JSON.stringify([scope, list]);
        if (seen.has(id)) return [];
        seen.add(id);
        return list.map((text) => ({ label, writer, scope, text }));
      }),
    );
  }
}

const isInLoadCycle = ({ state }: Inspection): boolean => state.loadCycle !== undefined;

/** Whether to discard an unfinished full copy. Resuming it would double rows, and preSql clears the table for a new one. */
function shouldRestartCopy({ pipeline, saved }: InspectedSource, targets: readonly Target[]): boolean {
  const { plans, stoppedCleanly } = saved.state;
  if (pipeline.incremental || plans.length === 0) return false;
  return targets.some((target) => {
    if (target.destination.resendHazard === null || target.preparation.removes === 'nothing') return false;
    return accepts('resend', pipeline) || (!stoppedCleanly && whyReplayDuplicates(target) !== null);
  });
}

const SCRIPT_RULES: Rule<StreamFacts>[] = [
  {
    rule: 'presql-erases',
    level: 'fatal',
    test: ({ pipeline, targets }) =>
      targets.flatMap(({ destination: { endpoint, scriptRunner } }) => {
        if (!pipeline.incremental || !scriptRunner?.destructiveStatement) return [];
        return {
          message: `preSql removes rows from ${endpoint.name}, and an incremental run would not send them again: \`${scriptRunner.destructiveStatement.statement}\`.`,
          fix: 'Remove that statement, or remove `incremental` to copy everything on each run.',
        };
      }),
  },
];
