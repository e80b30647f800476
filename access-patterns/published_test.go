package accesspatterns_test

import (
	"slices"
	"strings"
	"testing"

	ap "github.com/keyshift-dev/keyshift/access-patterns"
	"github.com/keyshift-dev/keyshift/internal/decl"
)

// lean is the options that make a model's items smaller. The zero value has none.
type lean struct {
	options []ap.TableOption
	// inKeys has the fields of each entity that are stored only in its keys.
	inKeys map[string]string
	// apart gives each entity a table of its own.
	apart bool
}

func tables(options ...ap.TableOption) lean { return lean{options: options} }

func (o lean) with(inKeys map[string]string) lean { return lean{options: o.options, inKeys: inKeys} }

func (o lean) table(m *ap.Model, id string, options ...ap.TableOption) *ap.Table {
	return m.Table(id, append(options, o.options...)...)
}

// tables returns the table of each entity.
func (o lean) tables(m *ap.Model, id string) func(entity string) *ap.Table {
	if o.apart {
		return func(entity string) *ap.Table { return o.table(m, entity) }
	}
	shared := o.table(m, id)
	return func(string) *ap.Table { return shared }
}

func (o lean) keyOnly(entity string) ap.EntityOption {
	return ap.KeyOnly(strings.Fields(o.inKeys[entity])...)
}

type texts = map[string]string

type publishedCase struct {
	name  string
	model func(lean) *ap.Model
	lean  lean
	published
}

// awsSamples are from the Workbench models of aws-samples/amazon-dynamodb-design-patterns, amazon-dynamodb-labs and aws-dynamodb-examples.
func awsSamples() []publishedCase {
	short, own := tables(ap.ShortKeys()), tables(ap.ShortKeys(), ap.MultiAttributeKeys())
	return []publishedCase{{
		"online shop", func(o lean) *ap.Model { return onlineShop(o, func([]func()) {}) },
		short.with(texts{
			"customer": "Customer", "product": "Product", "warehouse": "Warehouse", "stock": "Product Warehouse", "order": "Order", "order_item": "Order Product Customer",
			"invoice": "Order Invoice Customer", "shipment": "Order Shipment Warehouse", "shipment_item": "Order Item Shipment",
		}),
		published{
			indexes: texts{"1": "GSI1-PK GSI1-SK", "2": "GSI2-PK GSI2-SK"},
			items: texts{
				"customer":      "PK=c#{Customer} SK=c#{Customer} EntityType=customer Email",
				"product":       "PK=p#{Product} SK=p#{Product} EntityType=product Price",
				"warehouse":     "PK=w#{Warehouse} SK=w#{Warehouse} EntityType=warehouse Address",
				"stock":         "PK=p#{Product} SK=w#{Warehouse} EntityType=warehouseItem GSI2-PK=w#{Warehouse} GSI2-SK=p#{Product} Quantity",
				"order":         "PK=o#{Order} SK=c#{Customer} EntityType=order",
				"order_item":    "PK=o#{Order} SK=p#{Product} EntityType=orderItem GSI1-PK=p#{Product} GSI1-SK={Date} GSI2-PK=c#{Customer} GSI2-SK=p#{Date}",
				"invoice":       "PK=o#{Order} SK=i#{Invoice} EntityType=invoice GSI1-PK=i#{Invoice} GSI1-SK=i#{Invoice} GSI2-PK=c#{Customer} GSI2-SK=i#{Date} Date",
				"shipment":      "PK=o#{Order} SK=sh#{Shipment} EntityType=shipment GSI1-PK=sh#{Shipment} GSI1-SK=sh#{Shipment} GSI2-PK=w#{Warehouse} GSI2-SK=sh#{Shipment}",
				"shipment_item": "PK=o#{Order} SK=shp#{Item} EntityType=shipmentItem GSI1-PK=sh#{Shipment} GSI1-SK=p#{Product}",
			},
			reads: texts{
				"product_orders": "1", "invoice": "1", "invoice_payments": "1", "whole_shipment": "1",
				"warehouse_stock": "2", "warehouse_shipments": "2", "customer_invoices": "2", "customer_products": "2",
			},
		},
	}, {
		"device log", deviceLog, tables(ap.NaturalKeys(), ap.MultiAttributeKeys()),
		published{
			indexes: texts{"1": "Operator Date", "2": "EscalatedTo State#Date"},
			items:   texts{"entry": "Device=d#{Device} State#Date={State}#{Date} Operator Date State EscalatedTo"},
			reads:   texts{"by_operator": "1", "escalated": "2", "escalated_in_state": "2", "escalated_on_day": "2"},
		},
	}, {
		"chat", chat, own.with(texts{"room": "Room", "member": "User Room", "comment": "User"}),
		published{
			indexes: texts{"1": "Room CreatedAt"},
			items:   texts{"room": "PK=Room:{Room} SK=meta CreatedBy", "member": "PK=User:{User} SK=Room:{Room}", "comment": "PK=User:{User} SK={CreatedAt} Room CreatedAt Text"},
			reads:   texts{"all_comments": "1", "latest": "1", "after": "1", "between": "1"},
		},
	}, {
		"bank payments", bank, lean{},
		published{
			indexes: texts{"1": "Sharded-GSI-PK Status#Time"},
			items:   texts{"payment": "Account Time Sharded-GSI-PK=0 Status#Time={Status}#{Time}"},
			reads:   texts{"due": "1"}, shards: map[string]int{"due": 5},
		},
	}, {
		"social network", socialNetwork,
		short.with(texts{"user": "User", "counts": "User", "follower": "User Follower", "following": "User Following", "post": "User Post", "timeline": "User Post", "like": "Post User", "like_count": "Post"}),
		published{items: texts{
			"user": `PK=u#{User} SK="info"`, "counts": `PK=u#{User} SK="count"`, "follower": "PK=u#{User}#follower SK=u#{Follower}", "following": "PK=u#{User}#following SK=u#{Following}",
			"post": "PK=u#{User}#post SK=p#{Post}", "timeline": "PK=u#{User}#timeline SK=p#{Post}", "like": "PK=p#{Post}#likelist SK=u#{User}", "like_count": `PK=p#{Post}#likecount SK="count"`,
		}},
	}, {
		"gaming profile", gamingProfile, short.with(texts{"player": "Player", "friends": "Player", "item": "Player Type Item"}),
		published{items: texts{
			"player": "PK={Player} SK=#METADATA#{Player} Type=Metadata", "friends": "PK={Player} SK=FRIENDS#{Player} Type=Friends", "item": "PK={Player} SK=ITEMS#{Item} Type=Item ItemType={Type}",
		}},
	}, {
		"complaints", complaints, own.with(texts{"comment": "Complaint Comment"}),
		published{
			indexes: texts{"customer": "Customer Complaint", "escalations": "EscalatedTo EscalatedAt", "agent": "Agent At"},
			items:   texts{"complaint": "PK={Complaint} SK=metadata Customer Complaint EscalatedTo EscalatedAt", "comment": "PK={Complaint} SK=comm#{At}#{Comment} Comment At Agent"},
			reads:   texts{"agent_comments": "agent", "customer_complaint": "customer", "customer_complaints": "customer", "escalated_to": "escalations"},
		},
	}, {
		"recurring payments", recurringPayments, own.with(texts{"subscription": "Account Subscription", "receipt": "Account Date Subscription"}),
		published{
			indexes: texts{"1": "NextReminder : Email NextPayment", "2": "NextPayment : Email"},
			items:   texts{"subscription": "PK=ACC#{Account} SK=SUB#{Subscription} NextPayment NextReminder Email", "receipt": "PK=ACC#{Account} SK=REC#{Date}#SKU#{Subscription} Date"},
			reads:   texts{"due_reminders": "1", "due_payments": "2"},
		},
	}}
}

// guideDesigns are from AWS's developer guide. An index that projects a summary of a record is taken to project it all, as the patterns ask.
func guideDesigns() []publishedCase {
	return []publishedCase{{
		"order entry", orderEntry, lean{options: []ap.TableOption{ap.NaturalKeys()}, apart: true},
		published{
			indexes: texts{
				"name": "Name Employee", "warehouse": "Warehouse Employee", "title": "Title Employee", "hired": "entity_type Hired", "rep": "AccountRep Customer",
				"customer": "Customer Date", "open": "Status shard Date", "rep orders": "Rep Date", "product": "Product PK",
			},
			items: texts{
				"employee": "Employee Name Warehouse Title Hired entity_type=EMPLOYEE", "customer": "Customer AccountRep={Rep}", "order": "PK={Order} SK={Order} Customer Date Status Rep shard=0",
				"line": "PK={Order} SK={Product} Product", "stock": "Product Warehouse",
			},
			reads: texts{
				"named": "name", "in_warehouse": "warehouse", "with_title": "title", "hired": "hired", "rep_customers": "rep",
				"customer_orders": "customer", "open_orders": "open", "rep_orders": "rep orders", "on_order": "product",
			},
			shards: map[string]int{"open_orders": 5},
		},
	}, {
		// The guide's text gives the edge items, and its pictures their attributes. Here they have only their keys.
		"order entry, older guide", olderOrderEntry,
		tables(ap.ShortKeys()).with(texts{"employee": "Employee", "job": "Employee From", "quota": "Employee Period Total", "customer": "Customer Rep", "order": "Customer Date Order Rep", "line": "Order Product", "stock": "Product Warehouse"}),
		published{
			indexes: texts{"1": "SK Data", "2": "Bucket Data"},
			items: texts{
				"employee": "PK={Employee} SK={Name} Data={Employee}; PK={Employee} SK=HR-CONFIDENTIAL Data={Hired}; PK={Employee} SK={Warehouse} Data={Employee}; PK={Employee} SK=v0-{Title} Data={Employee}",
				"job":      "PK={Employee} SK={From}", "quota": "PK={Employee} SK={Period} Data={Total}", "customer": "PK={Customer} SK={Rep} Data={Customer}",
				"order": "PK={Order} SK={Customer} Data={Status}-{Date} Bucket=00; PK={Order} SK={Rep} Data={Status}-{Date}",
				"line":  "PK={Order} SK={Product} Data={Order}", "stock": "PK={Product} SK={Warehouse}",
			},
			reads: texts{
				"named": "1", "hired": "1", "in_warehouse": "1", "with_title": "1", "ranking": "1", "rep_customers": "1",
				"customer_orders": "1", "open_orders": "2", "rep_orders": "1", "on_order": "1",
			},
			shards: map[string]int{"open_orders": 15},
		},
	}}
}

// bookDesigns are from The DynamoDB Book, as public summaries of its entity charts give them. Its items repeat their keys' fields.
func bookDesigns() []publishedCase {
	short := tables(ap.ShortKeys())
	return []publishedCase{{
		"e-commerce", eCommerce, short,
		published{
			indexes: texts{"1": "GSI1PK GSI1SK"},
			items: texts{
				"customer": "PK=CUSTOMER#{Customer} SK=CUSTOMER#{Customer} Customer", "email": "PK=CUSTOMEREMAIL#{Email} SK=CUSTOMEREMAIL#{Email} Email",
				"order": "PK=CUSTOMER#{Customer} SK=#ORDER#{Order} GSI1PK=ORDER#{Order} GSI1SK=ORDER#{Order} Customer Order",
				"item":  "PK=ORDER#{Order}#ITEM#{Item} SK=ORDER#{Order}#ITEM#{Item} GSI1PK=ORDER#{Order} GSI1SK=ITEM#{Item} Order Item",
			},
			reads: texts{"order_page": "1"},
		},
	}, {
		"deals", deals, short.with(texts{"deal": "Deal Day Brand Category Created", "brand": "Brand", "watch": "Brand User", "user": "User", "message": "User Message"}),
		published{
			indexes: texts{"1": "GSI1PK GSI1SK", "2": "GSI2PK GSI2SK", "3": "GSI3PK GSI3SK", "users": "UserIndex"},
			items: texts{
				"deal": "PK=DEAL#{Deal} SK=DEAL#{Deal} GSI1PK=DEALS#{Day} GSI1SK=DEAL#{Deal} GSI2PK=BRAND#{Brand}#{Day} GSI2SK=DEAL#{Deal} " +
					"GSI3PK=CATEGORY#{Category}#{Day} GSI3SK=DEAL#{Deal} Deal Brand Category Created",
				"brand": "PK=BRAND#{Brand} SK=BRAND#{Brand} Brand; PK=BRANDS SK=BRANDS Brand", "watch": "PK=BRANDWATCH#{Brand} SK=USER#{User} Brand User",
				"user":    "PK=USER#{User} SK=USER#{User} UserIndex=USER#{User} User",
				"message": "PK=MESSAGES#{User} SK=MESSAGE#{Message} GSI1PK=MESSAGES#{User} GSI1SK=MESSAGE#{Message} User Message Unread",
			},
			reads: texts{"latest": "1", "unread": "1", "brand_latest": "2", "category_latest": "3", "users": "users"}, scanned: "users",
		},
	}, {
		"code hosting", codeHosting, short,
		published{
			indexes: texts{"1": "GSI1PK GSI1SK", "2": "GSI2PK GSI2SK", "3": "GSI3PK GSI3SK"},
			items: texts{
				"account": "PK=ACCOUNT#{Owner} SK=ACCOUNT#{Owner} GSI3PK=ACCOUNT#{Owner} GSI3SK=ACCOUNT#{Owner} Owner", "member": "PK=ACCOUNT#{Owner} SK=MEMBERSHIP#{User} Owner User",
				"repo": "PK=REPO#{Owner}#{Repo} SK=REPO#{Owner}#{Repo} GSI1PK=REPO#{Owner}#{Repo} GSI1SK=REPO#{Owner}#{Repo} GSI2PK=REPO#{Owner}#{Repo} GSI2SK=#REPO#{Repo} " +
					"GSI3PK=ACCOUNT#{Owner} GSI3SK=#{Updated} Owner Repo Updated",
				"issue": "PK=REPO#{Owner}#{Repo} SK=ISSUE#{Number} Owner Repo Number", "star": "PK=REPO#{Owner}#{Repo} SK=STAR#{User} Owner Repo User",
				"pull":    "PK=PR#{Owner}#{Repo}#{Number} SK=PR#{Owner}#{Repo}#{Number} GSI1PK=REPO#{Owner}#{Repo} GSI1SK=PR#{Number} Owner Repo Number",
				"fork":    "PK=REPO#{By}#{Repo} SK=REPO#{By}#{Repo} GSI2PK=REPO#{Owner}#{Repo} GSI2SK=FORK#{By} Owner Repo By",
				"comment": "PK=ISSUECOMMENT#{Owner}#{Repo}#{Number} SK=ISSUECOMMENT#{ID} Owner Repo Number ID",
			},
			reads: texts{"with_pulls": "1", "with_forks": "2", "repos": "3"},
		},
	}}
}

// TestPublishedCosts logs each design's GSIs and dollars a month: as published, as derived with no option, and with its lean options.
func TestPublishedCosts(t *testing.T) {
	t.Parallel()
	for _, c := range slices.Concat(awsSamples(), guideDesigns(), bookDesigns()) {
		theirs, missing := c.pricing(decl.Of(c.model(lean{}), nil))
		if missing != nil {
			t.Fatalf("%s: the published design lacks %v", c.name, missing)
		}
		most := theirs.monthly(decl.Of(c.model(lean{}), nil))
		price := func(o lean) (gsis int, dollars float64) {
			m := c.model(o)
			d := &freeze(t, m, nil).Head().Design
			for _, table := range d.Tables {
				gsis += len(table.Indexes)
			}
			ours := derivedPricing(decl.Of(m, d), d)
			if c.scanned != "" {
				ours.reads[c.scanned][0].shards = 1
			}
			return gsis, ours.monthly(decl.Of(m, d))
		}
		plainGSIs, plain := price(lean{})
		gsis, dollars := price(c.lean)
		t.Logf("%-25s published %d, $%.2f; plain %d, %.3f times; lean %d, %.3f times", c.name, len(c.indexes), most, plainGSIs, plain/most, gsis, dollars/most)
		if max(plainGSIs, gsis) > len(c.indexes) || dollars > most {
			t.Errorf("%s takes more than its published design", c.name)
		}
	}
}
