// A garage. A car's plate exists only inside its key. Repairs have computed keys, and linked index keys,
// one of which holds the month of a time. One index is keyed by the library's own attributes.
const assert = require("node:assert/strict");
const { Table, Entity, item, string, number, list, set, map, boolean, prefix, PutItemCommand, GetItemCommand, QueryCommand } = require("dynamodb-toolbox");
const { documents, createTable } = require("./client.js");

const key = (name) => ({ name, type: "string" });
const table = new Table({
  documentClient: documents, name: "garage", partitionKey: key("PK"), sortKey: key("SK"),
  indexes: {
    GSI1: { type: "global", partitionKey: key("GSI1PK"), sortKey: key("GSI1SK") },
    byKind: { type: "global", partitionKey: key("_et"), sortKey: key("_ct") },
  },
});

const Car = new Entity({
  table, name: "Car",
  schema: item({
    plate: string().key().savedAs("PK").transform(prefix("CAR")),
    sk: string().key().const("v0").savedAs("SK").hidden(),
    owner: string().savedAs("o"),
    extras: set(string()).optional(),
    engine: map({ litres: number(), turbo: boolean() }).optional(),
  }).and(() => ({
    GSI1PK: string().hidden().link(({ owner }) => `OWNER#${owner}`),
    GSI1SK: string().hidden().link(({ plate }) => `CAR#${plate}`),
  })),
});

const Repair = new Entity({
  table, name: "Repair",
  schema: item({ car: string().key(), date: string().key(), id: string().key(), paidAt: string(), cost: number(), parts: list(string()).optional() }).and(() => ({
    GSI1PK: string().hidden().link(({ paidAt }) => `PAID#${paidAt.slice(0, 7)}`),
    GSI1SK: string().hidden().link(({ paidAt, id }) => `${paidAt}#${id}`),
  })),
  computeKey: ({ car, date, id }) => ({ PK: `CAR#${car}`, SK: `${date}#${id}` }),
});

exports.seed = async () => {
  await createTable("garage", ["PK", "SK"], { GSI1: ["GSI1PK", "GSI1SK"], byKind: ["_et", "_ct"] });
  for (let i = 0; i < 3; i++) {
    const plate = `AB-${i}0`;
    await Car.build(PutItemCommand).item({ plate, owner: i ? "Ida" : "Jon", ...(i && { extras: new Set(["tow"]), engine: { litres: 1.6, turbo: false } }) }).send();
    for (const j of [0, 1]) {
      await Repair.build(PutItemCommand).item({ car: plate, date: `2030-1${1 - j}-0${i + 1}`, id: `r${j}${i}`, paidAt: `2031-0${j + 1}-2${i}T08:00:00.000Z`, cost: 99.5 + i, ...(j && { parts: ["belt"] }) }).send();
    }
  }
};

exports.check = async () => {
  const { created, modified, ...car } = (await Car.build(GetItemCommand).key({ plate: "GO-1" }).send()).Item;
  assert.deepEqual(car, { plate: "GO-1", owner: "Ida" });
  assert.equal(new Date(created).toISOString(), created);
  assert(modified >= created && Math.abs(new Date(modified) - Date.now()) < 36e5);

  const query = async (entity, q, field) => (await table.build(QueryCommand).entities(entity).query(q).send()).Items.map((x) => x[field]);
  assert.deepEqual(await query(Car, { index: "GSI1", partition: "OWNER#Ida" }, "plate"), ["AB-10", "AB-20", "GO-1"]);
  assert.equal((await query(Car, { index: "byKind", partition: "Car" }, "plate")).at(-1), "GO-1");
  assert.deepEqual(await query(Repair, { partition: "CAR#AB-00" }, "id"), ["r10", "g1", "r00"]);
  assert.deepEqual(await query(Repair, { index: "GSI1", partition: "PAID#2031-07" }, "id"), ["g1", "r00"]);
};
