import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { LOOPBACK } from './free-port.js';

export interface Certificate {
  cert: string;
  key: string;
  /** The certificate alone: what a client must trust. */
  certFile: string;
  /** The key and the certificate in one file. */
  pemFile: string;
}

/** Makes a self-signed certificate for loopback and for db.test, good for servers and clients, with files under `parent`. */
export async function makeCertificate(parent: string): Promise<Certificate> {
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'extKeyUsage', serverAuth: true, clientAuth: true },
      {
        name: 'subjectAltName',
        altNames: [
          { type: 2, value: 'localhost' },
          { type: 2, value: 'db.test' },
          { type: 7, ip: LOOPBACK },
        ],
      },
    ],
  });
  const folder = await mkdtemp(join(parent, 'certificate-'));
  const certFile = join(folder, 'cert.pem');
  const pemFile = join(folder, 'key-and-cert.pem');
  await writeFile(certFile, cert);
  await writeFile(pemFile, `${key}\n${cert}`, { mode: 0o600 });
  return { cert, key, certFile, pemFile };
}
