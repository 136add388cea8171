-- Bids, unchanged.
CREATE TABLE results WITH (${SINK}) AS
SELECT auction, bidder, price, `dateTime`, extra FROM bid;
