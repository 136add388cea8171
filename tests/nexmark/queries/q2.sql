-- Bids on a few auctions.
CREATE TABLE results WITH (${SINK}) AS
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;
