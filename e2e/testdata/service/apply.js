// Stands in for `terraform apply`, whose provider is too large to install for each run. It creates the tables of the
// CloudFormation template on stdin that do not exist yet.
const { DynamoDB } = require("@aws-sdk/client-dynamodb");

(async () => {
  const db = new DynamoDB({});
  const { TableNames } = await db.listTables({});
  for (const { Properties: table } of Object.values(JSON.parse(require("node:fs").readFileSync(0)).Resources)) {
    if (table?.TableName && !TableNames.includes(table.TableName)) {
      await db.createTable({ ...table, StreamSpecification: table.StreamSpecification && { ...table.StreamSpecification, StreamEnabled: true } });
    }
  }
})();
