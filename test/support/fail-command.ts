import type { MongoClient } from 'mongodb';

/** The options of MongoDB's `failCommand` failpoint. */
export interface CommandFault {
  /** Such as `find` or `getMore`. */
  commands: string[];
  /** How many commands fail. The default is all of them, until `off()`. */
  times?: number;
  /** How many commands pass before all the rest fail. MongoDB takes this or `times`, not both. */
  skip?: number;
  errorCode?: number;
  errorLabels?: string[];
  closeConnection?: boolean;
  blockTimeMS?: number;
}

/** Makes commands fail for the clients named `appName`. It replaces the server's previous fault. */
export async function failCommand(client: MongoClient, appName: string, fault: CommandFault) {
  const { commands, times, skip, ...effect } = fault;
  const admin = client.db('admin');
  const { count } = await admin.command({
    configureFailPoint: 'failCommand',
    mode: times || skip ? { ...(times && { times }), ...(skip && { skip }) } : 'alwaysOn',
    data: { appName, failCommands: commands, blockConnection: 'blockTimeMS' in effect, ...effect },
  });
  return {
    /** Waits until a command has met the fault. */
    async reached() {
      await admin.command({ waitForFailPoint: 'failCommand', timesEntered: count + 1, maxTimeMS: 60_000 });
    },
    /** Ends the fault, and tells how many commands met it. */
    async off(): Promise<number> {
      return (await admin.command({ configureFailPoint: 'failCommand', mode: 'off' })).count - count;
    },
  };
}
