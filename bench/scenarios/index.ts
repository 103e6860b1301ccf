import { audit } from './audit.js';
import { changes } from './changes.js';
import { codecs } from './codecs.js';
import { follow } from './follow.js';
import { history } from './history.js';
import { idle } from './idle.js';
import { load } from './load.js';
import { rebuild } from './rebuild.js';
import { scale } from './scale.js';
import { soak } from './soak.js';
import { stall } from './stall.js';
import { stateExport } from './state-export.js';
import { subdocuments } from './subdocuments.js';
import { temporal } from './temporal.js';
import { throttle } from './throttle.js';
import { verify } from './verify.js';

export const SCENARIOS = {
  load,
  idle,
  changes,
  scale,
  stall,
  throttle,
  soak,
  verify,
  rebuild,
  audit,
  follow,
  temporal,
  subdocuments,
  codecs,
  history,
  'state-export': stateExport,
};
