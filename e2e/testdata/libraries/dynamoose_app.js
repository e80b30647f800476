// A kennel. It has plain keys, an index keyed by a Combine, renamed timestamps of two types, and a time to live.
const assert = require("node:assert/strict");
const dynamoose = require("dynamoose");
const { settings } = require("./client.js");

dynamoose.aws.ddb.set(new dynamoose.aws.ddb.DynamoDB(settings));

const Stay = dynamoose.model("Stay", new dynamoose.Schema({
  dog: { type: String, hashKey: true },
  from: { type: Date, rangeKey: true },
  shed: { type: String, required: true, index: { name: "byShed", rangeKey: "slot" } },
  slot: { type: { value: "Combine", settings: { attributes: ["breed", "dog"], separator: "/" } } },
  breed: { type: String, required: true },
  meals: { type: Array, schema: [String] },
  toys: { type: Set, schema: [String] },
  vet: { type: Object, schema: { name: String, fee: Number } },
}, { timestamps: { createdAt: { created_on: { type: { value: Date, settings: { storage: "iso" } } } }, updatedAt: "updatedAt" } }));

const open = (create) => new dynamoose.Table("kennel", [Stay], { initialize: false, create, waitForActive: false, expires: { ttl: 864e5, attribute: "gone" } }).initialize();

exports.seed = async () => {
  await open(true);
  for (const [i, dog] of ["Rex", "Bo", "Fido"].entries()) {
    await Stay.create({ dog, from: new Date(Date.UTC(2031, i, 1)), shed: i ? "East" : "West", breed: ["Pug", "Lab", "Akita"][i], ...(i && { meals: ["am"], toys: new Set(["ball"]), vet: { name: "Li", fee: 1.5 } }) });
  }
};

exports.check = async () => {
  await open(false);
  const stays = await Stay.query("shed").eq("East").using("byShed").exec();
  assert.deepEqual(stays.map((s) => s.slot), ["Boxer/Gus", "Lab/Bo", "Whippet/Fido"]);
  const [gus, , fido] = stays;
  assert.equal(gus.from.toISOString(), "2031-06-01T00:00:00.000Z");
  assert(Math.abs(gus.created_on - Date.now()) < 36e5 && gus.updatedAt >= gus.created_on);
  assert.deepEqual([gus.meals, gus.toys, gus.vet], [undefined, undefined, undefined]);
  assert.deepEqual([fido.meals, fido.toys, fido.vet], [["am"], new Set(["ball"]), { name: "Li", fee: 1.5 }]);
  assert(fido.updatedAt > fido.created_on);
};
