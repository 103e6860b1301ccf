import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome'];

export const NO_CHROMIUM = `Found no ${NAMES.join(' or ')} on PATH. Install one, or set CHROMIUM to its path.`;

export const chromiumPath =
  process.env.CHROMIUM ||
  NAMES.flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name))).find(
    existsSync,
  );

export async function launchChromium() {
  if (!chromiumPath) throw new Error(NO_CHROMIUM);
  // Playwright adds the flags that keep the browser off the network.
  return chromium.launch({ executablePath: chromiumPath, args: ['--disable-gpu', '--disable-quic'] });
}
