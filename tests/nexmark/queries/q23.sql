-- Each bid, with its bidder and all that the bidder sells.
CREATE TABLE results WITH (${SINK}) AS
SELECT b.bidder, b.price, b.channel, b.url, b.`dateTime` AS bid_time, p.name, p.emailAddress,
       p.city, p.state, a.id, a.itemName, a.initialBid, a.`dateTime`, a.expires, a.category
FROM bid b
JOIN person p ON p.id = b.bidder
JOIN auction a ON a.seller = b.bidder;
