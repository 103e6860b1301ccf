import { Decimal128, Double, Long, type Collection } from 'mongodb';
import { idAt, newestUpdate, randomUpdateDate, SAMPLE_END } from './collection.js';
import { seededRandom } from './random.js';

const STATUSES = ['placed', 'paid', 'packed', 'shipped'];
const CITIES = ['Shanghai', 'Berlin', 'São Paulo', 'Nairobi', 'Toronto', 'Mumbai', 'Sydney', '北京'];
const TAGS = ['express', 'fragile', 'member', 'coupon', 'mobile', 'wholesale', 'preorder', 'pickup'];
const WEEK_MS = 7 * 86_400_000;

/** An order of about 280 bytes, with a field for each column of jobs/orders.yaml. */
export function orderAt(index: number) {
  const random = seededRandom(index);
  const updateDate = randomUpdateDate(random);
  return {
    _id: idAt(index),
    orderNo: `SO-${String(index).padStart(10, '0')}`,
    customerId: Long.fromNumber(random.below(500_000)),
    status: random.pick(STATUSES),
    amount: new Decimal128((random.below(100_000) / 100).toFixed(2)),
    quantity: 1 + random.below(20),
    weightKg: new Double(random.below(20_000) / 1000),
    gift: random.below(10) === 0,
    address: { city: random.pick(CITIES), zip: String(10_000 + random.below(90_000)) },
    tags: Array.from({ length: random.below(5) }, () => random.pick(TAGS)),
    createDate: new Date(updateDate.getTime() - random.below(WEEK_MS)),
    updateDate,
  };
}

/** The indexes of `count` orders, spread evenly over a collection of `size`. */
export function spread(count: number, size: number) {
  return Array.from({ length: count }, (_, n) => Math.floor((n * size) / count));
}

/** Gives orders a new status. They are stamped a second apart, after the sample and every change so far. */
export async function changeOrders(orders: Collection, indexes: number[], status: string) {
  const start = Math.max(await newestUpdate(orders), SAMPLE_END.getTime());
  await orders.bulkWrite(
    indexes.map((index, n) => ({
      updateOne: {
        filter: { _id: idAt(index) },
        update: { $set: { status, updateDate: new Date(start + (n + 1) * 1000) } },
      },
    })),
  );
}
