"""The program of programs.js, on boto3."""
import json
import os
import select
import sys

import boto3
from boto3.dynamodb.conditions import Attr, Key

release = os.environ["RELEASE"]
table = boto3.resource("dynamodb").Table(os.environ["PREFIX"] + "notes" + release)
owner, mine, rounds, last = "Release-" + release, [], 0, 0


def key(name):
    return {"org": "Acme", "id": name}


if release == "1":
    table.put_item(Item={**key("Counter"), "owner": "Nobody"}, ConditionExpression=Attr("id").not_exists())
while not select.select([sys.stdin], [], [], 0.25)[0]:
    name = f"R{release}-{rounds}"
    with table.batch_writer() as batch:
        batch.put_item({**key(name), "owner": owner})
        if len(mine) >= 4 and rounds % 2 == 0:
            batch.delete_item(key(mine.pop(0)))
    mine.append(name)
    hits = table.update_item(
        Key=key("Counter"), UpdateExpression="ADD hits :1", ExpressionAttributeValues={":1": 1}, ReturnValues="UPDATED_NEW"
    )["Attributes"]["hits"]
    assert hits > last, (last, hits)
    last = hits
    seen = table.query(IndexName="owner", KeyConditionExpression=Key("owner").eq(owner))["Items"]
    assert sorted(item["id"] for item in seen) == sorted(mine), (seen, mine)
    rounds += 1
    print(json.dumps({"table": "notes", "rounds": rounds, "records": len(mine)}), flush=True)
