import { SyncError } from '../../plugin/errors.js';
import type { Json } from '../../plugin/helpers/json.js';
import type { Endpoint } from '../../plugin/reader.js';
import { saveDisclosure } from '../../state/store/disclosure.js';
import { retryPolicy } from '../runtime/context.js';
import type { Coordinator } from './coordinator.js';
import { disclosureOf } from '../inspect/hiding/hidden-keys.js';
import type { Inspection } from '../inspect/inspect.js';
import { retrying } from '../runtime/retry.js';
import { BATCHES_PER_GENERATION } from '../task/protocol.js';

const MAX_GENERATION = Number(2n ** 64n / BATCHES_PER_GENERATION) - 1_000_000;

/** A stream's destinations, ready to be written. */
export interface Prepared {
  endpoints: Endpoint[];
  /** By writer. */
  layouts: Map<string, Json>;
  /** The lowest generation whose rows win over all that they hold. */
  generationFloor: number;
}

export async function prepare(coordinator: Coordinator, inspection: Inspection): Promise<Prepared> {
  const { store, options } = coordinator;
  const { label, targets, saved, state, pipeline } = inspection;
  const policy = retryPolicy(coordinator, pipeline.retry, label);
  const knowsTables =
    state.watermark !== null && !options.adoptState && (await store.generation(saved.key)) !== undefined;

  await saveDisclosure(coordinator.notes, saved.key, disclosureOf(inspection));

  const prepared: Prepared = { endpoints: [], layouts: new Map(), generationFloor: 1 };
  for (const [index, { node, destination }] of targets.entries()) {
    const { layout, endpoint } = await retrying(policy, () => destination.prepare());
    prepared.endpoints.push(endpoint);
    prepared.layouts.set(node.name, layout);
    if (destination.empty || (knowsTables && !state.destinations[index]!.isNewcomer)) continue;

    const greatest = (await retrying(policy, async () => destination.greatestVersion?.())) ?? 0n;
    prepared.generationFloor = Math.max(
      prepared.generationFloor,
      Number(greatest / BATCHES_PER_GENERATION) + 1,
    );
    if (prepared.generationFloor > MAX_GENERATION)
      throw new SyncError(
        'permanent',
        `${endpoint.name} holds the version ${greatest}, and no new row could win over it.`,
        {
          fix: 'Load into a new table.',
        },
      );
  }
  return prepared;
}
