// Apart from scenario.ts, so that a unit test does not load the servers' drivers.
import { onTestFinished } from 'vitest';
import { tempFolder } from '../../scripts/tether.js';

/** A folder that is removed when the current test ends. */
export function testFolder() {
  const folder = tempFolder('test');
  onTestFinished(folder.remove);
  return folder.path;
}
