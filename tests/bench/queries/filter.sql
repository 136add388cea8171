-- The bids on one auction in 123.
-- floor: read
CREATE TABLE bids (auction BIGINT, price BIGINT) ${BIDS};

CREATE TABLE results (auction BIGINT, price BIGINT) ${SINK};

INSERT INTO results
SELECT auction, price FROM bids WHERE MOD(auction, 123) = 0;
