import { addTo } from '../../plugin/state/collector.js';
import { addByNode, amountsOf, type Pass, type StreamResult } from '../runtime/result.js';
import { warningKey } from './log-limiter.js';

const MOST_PASSES = 20;
const MOST_WARNINGS = 100;

/** Passes of one kind in a row become one, which reaches from the first's start to the last's bound. */
function joined(passes: Pass[], pass: Pass): Pass[] {
  const last = passes.at(-1);
  if (last?.kind !== pass.kind || last.resumed !== pass.resumed) return [...passes, pass].slice(-MOST_PASSES);
  return passes.with(-1, { ...pass, from: last.from, read: last.read + pass.read });
}

/** A stream's result after one more turn. Its size does not grow with their number. */
export function addIteration(total: StreamResult | undefined, turn: StreamResult): StreamResult {
  if (!total) return turn;
  const warnings = new Map([...total.warnings, ...turn.warnings].map((each) => [warningKey(each), each]));
  return {
    ...turn,
    ...addTo(amountsOf(total), amountsOf(turn)),
    // The earlier turns have changed things, so the run as a whole was not refused.
    errorKind: turn.errorKind === 'refused' ? 'permanent' : turn.errorKind,
    resumed: total.resumed,
    destination: turn.destination ?? total.destination,
    previousWatermark: total.previousWatermark,
    reconciled: turn.reconciled ?? total.reconciled,
    converted: addTo(total.converted, turn.converted),
    steps: addByNode(total.steps, turn.steps),
    writers: addByNode(total.writers, turn.writers),
    times: addTo(total.times, turn.times),
    passes: turn.passes.reduce(joined, total.passes),
    accepted: [...new Set([...total.accepted, ...turn.accepted])],
    warnings: [...warnings.values()].slice(-MOST_WARNINGS),
  };
}
