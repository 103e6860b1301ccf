import { describe, expect, test } from 'vitest';
import { isSecretName } from '../../../src/plugin/index.js';

const words = (text: string) => text.trim().split(/\s+/);

describe("a secret's name", () => {
  test.each(
    words(`
      password Password pass pwd passwd password2 passwordHash hashed_password passwordSalt DB_PWD DB_PASS DBPASS
      PGPASSWORD MYSQL_PWD DB_PASSWORD_PROD --password API_KEY APIKEY apiKey APIKey x-api-key STRIPE_KEY privateKey
      AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE clientSecret resetToken resetPasswordToken refreshTokens idToken TOKEN_2
      GITHUBTOKEN Authorization AUTH_HEADER HASH_SALT credentials userPassword otp totpSeed cardCvv
      mfaRecoveryCodes pin`),
  )('%s is one', (name) => expect(isSecretName(name)).toBe(true));

  test.each(
    words(`
      PWD OLDPWD key sortKey projectKey PARTITION_KEY S3_KEY publicKey keyboard MONKEY author AUTHOR authSource
      AUTH_SOURCE tokenCount inputTokens tokenizer tokenUrl passenger boardingPass BYPASS passwordChangedAt
      resetPasswordExpires PASSWORD_FILE hasPassword apiKeyId secretary _id otpExpiresAt pinCode countryCode`),
  )('%s is none', (name) => expect(isSecretName(name)).toBe(false));
});
