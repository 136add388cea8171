-- Bids in a band of prices, with a function written in C.
CREATE FUNCTION count_char AS 'define_count_char' LANGUAGE C;

CREATE TABLE results WITH (${SINK}) AS
SELECT auction, bidder, 0.908 * price AS price,
       CASE
         WHEN HOUR(`dateTime`) >= 8 AND HOUR(`dateTime`) <= 18 THEN 'day'
         WHEN HOUR(`dateTime`) <= 6 OR HOUR(`dateTime`) >= 20 THEN 'night'
         ELSE 'twilight'
       END AS time_of_day,
       `dateTime`, extra, count_char(extra, 'c') AS letters
FROM bid
WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;
