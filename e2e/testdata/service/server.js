// A service that knows nothing of Keyshift. Its folder, v1 or v2, says which table and key it uses. It adds orders
// and reads each back until SIGTERM, and then saves how many it added. Any error ends it.
let running = true;
process.on("SIGTERM", () => { running = false; });

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { DynamoDBClient } = require("@aws-sdk/client-dynamodb");
const { DynamoDBDocument } = require("@aws-sdk/lib-dynamodb");

const release = path.basename(__dirname);
const TableName = release === "v1" ? "orders" : "prod-orders-by-customer";
const db = DynamoDBDocument.from(new DynamoDBClient({}));

(async () => {
  let count = 0;
  do {
    const Item = { id: `${release}-${count}`, customer: `c${count % 3}`, total: count };
    await db.put({ TableName, Item });
    const Key = release === "v1" ? { id: Item.id } : { customer: Item.customer, id: Item.id };
    assert.deepEqual((await db.get({ TableName, Key, ConsistentRead: true })).Item, Item);
    count++;
    await new Promise((resolve) => setTimeout(resolve, 400));
  } while (running);
  fs.writeFileSync(path.join(__dirname, "count"), String(count));
})();
