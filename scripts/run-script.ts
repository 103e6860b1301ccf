import { MissingServerError } from './servers/sources.js';

/** Runs a script's main function. A missing server is told in plain words; any other failure is thrown. */
export async function runScript(main: () => Promise<void>) {
  try {
    await main();
  } catch (error) {
    if (!(error instanceof MissingServerError)) throw error;
    console.error(error.message);
    process.exitCode = 1;
  }
}
