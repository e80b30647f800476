package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/keyshift-dev/keyshift/internal/emulator"
)

// canned answers every request with one reply, except those on the ledger, whose
// items it keeps.
type canned struct {
	reply  []byte
	ledger map[string]json.RawMessage // by sort key
	body   bytes.Buffer
}

func clientOf(c dynamodb.HTTPClient) *dynamodb.Client {
	config := emulator.Config("http://127.0.0.1")
	config.HTTPClient = c
	return dynamodb.NewFromConfig(config)
}

// Do implements the SDK's HTTP client.
func (c *canned) Do(r *http.Request) (*http.Response, error) {
	c.body.Reset()
	_, err := c.body.ReadFrom(r.Body)
	reply := c.reply
	if err == nil && bytes.Contains(c.body.Bytes(), []byte(`-ledger"`)) {
		reply, err = c.serveLedger(r)
	}
	return response(http.StatusOK, reply), err
}

func response(status int, body []byte) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body))}
}

func (c *canned) serveLedger(r *http.Request) ([]byte, error) {
	type address struct{ SK struct{ S string } }
	var in struct{ Key, Item address }
	if err := json.Unmarshal(c.body.Bytes(), &in); err != nil {
		return nil, err
	}
	if strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".GetItem") {
		return json.Marshal(map[string]json.RawMessage{"Item": c.ledger[in.Key.SK.S]})
	}
	var raw struct{ Item json.RawMessage }
	err := json.Unmarshal(c.body.Bytes(), &raw)
	c.ledger[in.Item.SK.S] = raw.Item
	return []byte("{}"), err
}
