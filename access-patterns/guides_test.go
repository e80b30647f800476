package accesspatterns_test

import (
	ap "github.com/keyshift-dev/keyshift/access-patterns"
)

// These are the schemas of AWS's developer guide and of The DynamoDB Book,
// declared from their access patterns alone.

func socialNetwork(o lean) *ap.Model {
	type (
		User      struct{ User string }
		Counts    struct{ User string }
		Follower  struct{ User, Follower string }
		Following struct{ User, Following string }
		Post      struct{ User, Post string }
		Like      struct{ Post, User string }
		Likes     struct{ Post string }
	)
	m := ap.NewModel("social")
	table := o.table(m, "social")
	ap.NewEntity[User, User](table, "user", o.keyOnly("user"))
	ap.NewEntity[Counts, Counts](table, "counts", o.keyOnly("counts"))
	ap.NewEntity[Likes, Likes](table, "like_count", o.keyOnly("like_count"))
	ap.NewCollection[User, struct {
		U User
		C Counts
	}](table, "user_info")
	ap.NewQuery[User, none](ap.NewEntity[Follower, Follower](table, "follower", o.keyOnly("follower")), "followers")
	ap.NewQuery[User, none](ap.NewEntity[Following, Following](table, "following", o.keyOnly("following")), "following")
	ap.NewQuery[User, string](ap.NewEntity[Post, Post](table, "post", o.keyOnly("post")), "posts", ap.OrderBy("Post"))
	ap.NewQuery[User, string](ap.NewEntity[Post, Post](table, "timeline", o.keyOnly("timeline")), "timeline", ap.OrderBy("Post"))
	ap.NewQuery[Likes, none](ap.NewEntity[Like, Like](table, "like", o.keyOnly("like")), "likes")
	return m
}

// gamingProfile has the item's type in its key, where the guide uses a filter.
func gamingProfile(o lean) *ap.Model {
	type (
		Player  struct{ Player string }
		Friends struct{ Player string }
		Item    struct{ Player, Type, Item string }
	)
	m := ap.NewModel("gaming")
	table := o.table(m, "gaming")
	ap.NewEntity[Player, Player](table, "player", o.keyOnly("player"))
	ap.NewEntity[Friends, Friends](table, "friends", o.keyOnly("friends"))
	items := ap.NewEntity[Item, Item](table, "item", o.keyOnly("item"))
	ap.NewQuery[Player, none](items, "items")
	ap.NewQuery[struct{ Player, Type string }, none](items, "items_of_type")
	ap.NewCollection[Player, struct {
		P Player
		F Friends
		I []Item
	}](table, "profile")
	return m
}

// complaints lists every escalated one as the guide does, by a scan of the index of escalated_to.
func complaints(o lean) *ap.Model {
	type (
		Complaint struct {
			Complaint, Customer      string
			EscalatedTo, EscalatedAt string `dynamodbav:",omitempty"`
		}
		Comment struct{ Complaint, At, Comment, Agent string }
	)
	m := ap.NewModel("complaints")
	table := o.table(m, "complaints")
	all := ap.NewEntity[Complaint, struct{ Complaint string }](table, "complaint", o.keyOnly("complaint"))
	comments := ap.NewEntity[Comment, struct{ Complaint, At, Comment string }](table, "comment", o.keyOnly("comment"))
	ap.NewQuery[struct{ Complaint string }, string](comments, "comments", ap.OrderBy("At"))
	ap.NewQuery[struct{ Agent string }, string](comments, "agent_comments", ap.OrderBy("At"))
	ap.NewLookup[struct{ Customer, Complaint string }](all, "customer_complaint")
	ap.NewQuery[struct{ Customer string }, none](all, "customer_complaints")
	ap.NewQuery[struct{ EscalatedTo string }, string](all, "escalated_to", ap.OrderBy("EscalatedAt"))
	return m
}

func recurringPayments(o lean) *ap.Model {
	type (
		Subscription struct{ Account, Subscription, NextPayment, NextReminder, Email string }
		Receipt      struct{ Account, Date, Subscription string }
		byAccount    struct{ Account string }
	)
	m := ap.NewModel("recurring")
	table := o.table(m, "recurring")
	subscriptions := ap.NewEntity[Subscription, struct{ Account, Subscription string }](table, "subscription", o.keyOnly("subscription"))
	ap.NewQuery[byAccount, none](subscriptions, "subscriptions")
	ap.NewView[struct{ Email, NextPayment string }, struct{ NextReminder string }, none](subscriptions, "due_reminders")
	ap.NewView[struct{ Email string }, struct{ NextPayment string }, none](subscriptions, "due_payments")
	ap.NewQuery[byAccount, none](ap.NewEntity[Receipt, Receipt](table, "receipt", o.keyOnly("receipt")), "receipts")
	return m
}

func orderEntry(o lean) *ap.Model {
	type (
		Employee struct{ Employee, Name, Warehouse, Title, Hired string }
		Customer struct{ Customer, Rep string }
		Order    struct{ Order, Customer, Date, Status, Rep string }
		Line     struct{ Order, Product string }
		Stock    struct{ Product, Warehouse string }
	)
	m := ap.NewModel("entry")
	table := o.tables(m, "entry")
	staff := ap.NewEntity[Employee, struct{ Employee string }](table("employee"), "employee", o.keyOnly("employee"))
	ap.NewQuery[struct{ Name string }, none](staff, "named")
	ap.NewQuery[struct{ Warehouse string }, none](staff, "in_warehouse")
	ap.NewQuery[struct{ Title string }, none](staff, "with_title")
	ap.NewQuery[ap.All, string](staff, "hired", ap.OrderBy("Hired"))
	ap.NewQuery[struct{ Rep string }, none](ap.NewEntity[Customer, struct{ Customer string }](table("customer"), "customer", o.keyOnly("customer")), "rep_customers")
	orders := ap.NewEntity[Order, struct{ Order string }](table("order"), "order", o.keyOnly("order"))
	ap.NewQuery[struct{ Customer string }, string](orders, "customer_orders", ap.OrderBy("Date"))
	ap.NewQuery[ap.All, string](orders, "open_orders", ap.OrderBy("Date"), ap.Where("Status", "OPEN"), ap.Shards(5))
	ap.NewQuery[struct{ Rep string }, string](orders, "rep_orders", ap.OrderBy("Date"))
	ap.NewQuery[struct{ Product string }, none](ap.NewEntity[Line, Line](table("line"), "line", o.keyOnly("line")), "on_order")
	ap.NewQuery[struct{ Product string }, none](ap.NewEntity[Stock, Stock](table("stock"), "stock", o.keyOnly("stock")), "stock")
	return m
}

// olderOrderEntry is the guide's earlier design, in one table with two GSIs. Where that adds an edge
// item to an employee, this has a copy.
func olderOrderEntry(o lean) *ap.Model {
	type (
		Employee struct{ Employee, Name, Warehouse, Title, Hired string }
		Job      struct{ Employee, From string }
		Quota    struct{ Employee, Period, Total string }
		Customer struct{ Customer, Rep string }
		Order    struct{ Order, Customer, Date, Status, Rep string }
		Line     struct{ Order, Product string }
		Stock    struct{ Product, Warehouse string }
		employee struct{ Employee string }
	)
	m := ap.NewModel("entry")
	table := o.table(m, "entry")
	staff := ap.NewEntity[Employee, employee](table, "employee", o.keyOnly("employee"))
	ap.NewQuery[struct{ Name string }, none](staff, "named")
	ap.NewQuery[ap.All, string](staff, "hired", ap.OrderBy("Hired"))
	ap.NewQuery[struct{ Warehouse string }, none](staff, "in_warehouse", ap.ByCopy())
	ap.NewQuery[struct{ Title string }, none](staff, "with_title", ap.ByCopy())
	ap.NewQuery[employee, string](ap.NewEntity[Job, Job](table, "job", o.keyOnly("job")), "jobs", ap.OrderBy("From"))
	ap.NewQuery[struct{ Period string }, string](ap.NewEntity[Quota, struct{ Employee, Period string }](table, "quota", o.keyOnly("quota")), "ranking", ap.OrderBy("Total"))
	ap.NewQuery[struct{ Rep string }, none](ap.NewEntity[Customer, struct{ Customer string }](table, "customer", o.keyOnly("customer")), "rep_customers")
	orders := ap.NewEntity[Order, struct{ Customer, Date, Order string }](table, "order", o.keyOnly("order"))
	ap.NewQuery[struct{ Customer string }, string](orders, "customer_orders", ap.OrderBy("Date"))
	ap.NewQuery[ap.All, string](orders, "open_orders", ap.OrderBy("Date"), ap.Where("Status", "OPEN"), ap.Shards(15))
	ap.NewQuery[struct{ Rep string }, string](orders, "rep_orders", ap.OrderBy("Date"))
	ap.NewQuery[struct{ Product string }, none](ap.NewEntity[Line, Line](table, "line", o.keyOnly("line")), "on_order")
	ap.NewQuery[struct{ Product string }, none](ap.NewEntity[Stock, Stock](table, "stock", o.keyOnly("stock")), "stock")
	return m
}

func eCommerce(o lean) *ap.Model {
	type (
		Customer struct{ Customer string }
		Email    struct{ Email string }
		Order    struct{ Customer, Order string }
		Item     struct{ Order, Item string }
	)
	m := ap.NewModel("commerce")
	table := o.table(m, "commerce")
	ap.NewEntity[Customer, Customer](table, "customer", o.keyOnly("customer"))
	ap.NewEntity[Email, Email](table, "email", o.keyOnly("email"))
	ap.NewEntity[Order, Order](table, "order", o.keyOnly("order"))
	ap.NewEntity[Item, Item](table, "item", o.keyOnly("item"))
	ap.NewCollection[Customer, parentOf[Customer, Order]](table, "customer_page")
	ap.NewCollection[struct{ Order string }, parentOf[Order, Item]](table, "order_page")
	return m
}

func deals(o lean) *ap.Model {
	type (
		Deal    struct{ Deal, Day, Brand, Category, Created string }
		Brand   struct{ Brand string }
		Watch   struct{ Brand, User string }
		User    struct{ User string }
		Message struct {
			User, Message string
			Unread        bool
		}
	)
	m := ap.NewModel("deals")
	table := o.table(m, "deals")
	all := ap.NewEntity[Deal, struct{ Deal string }](table, "deal", o.keyOnly("deal"))
	ap.NewQuery[struct{ Day string }, string](all, "latest", ap.OrderBy("Created"))
	ap.NewQuery[struct{ Brand, Day string }, string](all, "brand_latest", ap.OrderBy("Created"))
	ap.NewQuery[struct{ Category, Day string }, string](all, "category_latest", ap.OrderBy("Created"))
	ap.NewQuery[ap.All, string](ap.NewEntity[Brand, Brand](table, "brand", o.keyOnly("brand")), "brands", ap.OrderBy("Brand"))
	ap.NewQuery[Brand, none](ap.NewEntity[Watch, Watch](table, "watch", o.keyOnly("watch")), "watchers")
	ap.NewQuery[ap.All, none](ap.NewEntity[User, User](table, "user", o.keyOnly("user")), "users", ap.Shards(4))
	messages := ap.NewEntity[Message, struct{ User, Message string }](table, "message", o.keyOnly("message"))
	ap.NewQuery[User, string](messages, "messages", ap.OrderBy("Message"))
	ap.NewQuery[User, string](messages, "unread", ap.OrderBy("Message"), ap.Where("Unread", true))
	return m
}

// The rest are shapes that a careless choice serves with one GSI too many.

// tickets has a condition on a field that another pattern takes as a parameter.
func tickets() *ap.Model {
	type Ticket struct{ ID, Owner, State, At string }
	m := ap.NewModel("tickets")
	all := ap.NewEntity[Ticket, struct{ ID string }](m.Table("tickets"), "ticket")
	ap.NewQuery[struct{ Owner, State string }, string](all, "in_state", ap.OrderBy("At"))
	ap.NewQuery[struct{ Owner string }, string](all, "open", ap.OrderBy("At"), ap.Where("State", "open"))
	return m
}

// siblings reads a parent with each of two children, whose IDs sort on one side
// of its own, and which all have partitions of their own in the table.
func siblings(parent string) *ap.Model {
	type (
		Team   struct{ ID, Team string }
		Match  struct{ ID, Team string }
		Player struct{ ID, Team string }
		byID   struct{ ID string }
		byTeam struct{ Team string }
	)
	m := ap.NewModel("siblings")
	table := m.Table("siblings")
	ap.NewEntity[Team, byID](table, parent)
	ap.NewEntity[Match, byID](table, "match")
	ap.NewEntity[Player, byID](table, "player")
	ap.NewCollection[byTeam, parentOf[Team, Match]](table, "with_matches")
	ap.NewCollection[byTeam, parentOf[Team, Player]](table, "with_players")
	return m
}

// linked reads each of five entities with the next. Taken in order of ID, the
// collections leave neither of two GSIs free for the last.
func linked() *ap.Model {
	type (
		A    struct{ ID, W string }
		B    struct{ ID, W, X string }
		C    struct{ ID, X, Y string }
		D    struct{ ID, Y, Z string }
		E    struct{ ID, Z string }
		byID struct{ ID string }
	)
	m := ap.NewModel("linked")
	table := m.Table("linked")
	ap.NewEntity[A, byID](table, "a")
	ap.NewEntity[B, byID](table, "b")
	ap.NewEntity[C, byID](table, "c")
	ap.NewEntity[D, byID](table, "d")
	ap.NewEntity[E, byID](table, "e")
	ap.NewCollection[struct{ W string }, parentOf[A, B]](table, "1")
	ap.NewCollection[struct{ Z string }, parentOf[D, E]](table, "2")
	ap.NewCollection[struct{ X string }, parentOf[B, C]](table, "3")
	ap.NewCollection[struct{ Y string }, parentOf[C, D]](table, "4")
	return m
}
