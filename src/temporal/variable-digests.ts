// How a worker comes to fill a job as its coordinator does, without being sent a secret.
import type { Task } from '../engine/task/protocol.js';
import type { Job, JobNode, NodeSpec } from '../job/job.js';
import { referencesIn, type Variables } from '../job/variables.js';
import { jsonHash } from '../plugin/helpers/digest.js';
import { isSecretName } from '../plugin/helpers/secret-names.js';

/** Their variables may differ between machines. It is checked instead that they lead to the same data. */
const CONNECTION = ['url', 'username', 'password', 'tls'];

export interface Agreement {
  /** The values of -p that are no secrets. */
  sent: Record<string, string>;
  /** For each other variable, a `checkOf` its value. */
  checks: Record<string, string>;
}

export type Placed = Pick<JobNode, 'name' | 'kind' | 'spec'>;

export function nodesOf({ run, reader, steps, writers }: Task): Placed[] {
  return [
    { name: run.reader, kind: 'reader', spec: reader },
    ...steps.map(({ name, spec }): Placed => ({ name, kind: 'transform', spec })),
    ...writers.map(({ name, spec }): Placed => ({ name, kind: 'writer', spec })),
  ];
}

/** 16 bits: enough to catch a slip, and too few to tell which of many guesses a secret is. */
function checkOf(name: string, variables: Variables): string {
  return jsonHash([name, variables[name] ?? ''], 4);
}

function namesIn({ settings }: NodeSpec): string[] {
  return Object.entries(settings)
    .flatMap(([option, value = null]) => (CONNECTION.includes(option) ? [] : referencesIn(value)))
    .map(({ name }) => name);
}

export function agreementFor(task: Task, { variables, redact }: Job): Agreement {
  const agreement: Agreement = { sent: {}, checks: {} };
  for (const name of nodesOf(task).flatMap(({ spec }) => namesIn(spec))) {
    const value = variables[name];
    const isParameter = value !== undefined && value !== process.env[name];
    // Temporal keeps what it is sent, so a parameter such as stripe_key is judged as STRIPE_KEY too.
    const isSecret = [name, name.toUpperCase()].some(isSecretName);
    if (isParameter && !isSecret && redact(value) === value) agreement.sent[name] = value;
    else agreement.checks[name] = checkOf(name, variables);
  }
  return agreement;
}

/** The variables that are not as the coordinator has them. */
export function disagreeing({ checks }: Agreement, variables: Variables): string[] {
  return Object.keys(checks).filter((name) => checks[name] !== checkOf(name, variables));
}
