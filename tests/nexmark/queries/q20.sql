-- Bids in category 10, with their auctions.
CREATE TABLE results WITH (${SINK}) AS
SELECT auction, bidder, price, channel, url, b.`dateTime` AS bid_time, b.extra AS bid_extra,
       itemName, description, initialBid, reserve, a.`dateTime`, expires, seller, category, a.extra
FROM bid b JOIN auction a ON b.auction = a.id
WHERE a.category = 10;
