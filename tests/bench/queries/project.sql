-- Five columns of every bid, with the price converted in exact decimals.
-- floor: copy
CREATE TABLE bids (
  auction BIGINT,
  bidder BIGINT,
  price BIGINT,
  `dateTime` TIMESTAMP(3),
  extra STRING
) ${BIDS};

CREATE TABLE results (
  auction BIGINT,
  bidder BIGINT,
  price DECIMAL(23, 3),
  `dateTime` TIMESTAMP(3),
  extra STRING
) ${SINK};

INSERT INTO results
SELECT auction, bidder, 0.908 * price, `dateTime`, extra FROM bids;
