import './writer.js';

declare module './writer.js' {
  interface InspectRequest {
    seesOnlyInserts?: boolean;
    carriesDeletes?: boolean;
    takesOver?: boolean;
    otherReaders?: readonly string[];
  }
  interface Destination {
    settle?(since: bigint): Promise<void>;
  }
}
