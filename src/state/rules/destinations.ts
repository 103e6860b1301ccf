// Finds and changes what the state records about each destination of a stream.
import type { Endpoint } from '../../plugin/reader.js';
import type { DestinationRecord, StreamState } from '../schema.js';

const isAt = ({ endpoint }: DestinationRecord, { address, name }: Endpoint): boolean =>
  endpoint.address === address && endpoint.name === name;

/** `state` must have been matched with the job's destinations, so that it has a record for each. */
export function destinationRecord(state: StreamState, endpoint: Endpoint): DestinationRecord {
  return state.destinations.find((record) => isAt(record, endpoint))!;
}

export function updateDestinations(
  state: StreamState,
  change: (record: DestinationRecord) => Partial<DestinationRecord> | false,
): StreamState {
  return { ...state, destinations: state.destinations.map((record) => ({ ...record, ...change(record) })) };
}

export function updateDestination(
  state: StreamState,
  endpoint: Endpoint,
  change: Partial<DestinationRecord>,
): StreamState {
  return updateDestinations(state, (record) => isAt(record, endpoint) && change);
}

/** The time through which every audited destination is proved equal to the source, or undefined if one is not. */
export function verifiedThrough({ destinations }: StreamState): number | undefined {
  const times = destinations.flatMap(({ audit }) => (audit ? [audit.verifiedThrough] : []));
  return times.length > 0 && times.every((time) => time !== undefined) ? Math.min(...times) : undefined;
}
