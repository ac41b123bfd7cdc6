// Everyday scripting jobs. The input generator appends a call of main() with its data.

function countWords(text) {
    var counts = {};
    text.toLowerCase().split(/[^a-z]+/).forEach(function (word) {
        counts['$' + word] = (counts['$' + word] || 0) + 1;
    });
    return Object.keys(counts).sort(function (a, b) {
        return counts[b] - counts[a] || (a < b ? -1 : a > b ? 1 : 0);
    }).slice(0, 30);
}

function editDistance(a, b) {
    var row = [], i, j;
    for (j = 0; j <= b.length; j++)
        row.push(j);
    for (i = 1; i <= a.length; i++) {
        var diagonal = row[0]++;
        for (j = 1; j <= b.length; j++) {
            var cost = diagonal + (a.charCodeAt(i - 1) === b.charCodeAt(j - 1) ? 0 : 1);
            diagonal = row[j];
            row[j] = Math.min(cost, row[j] + 1, row[j - 1] + 1);
        }
    }
    return row[b.length];
}

function Tree(key) {
    this.key = key;
    this.left = this.right = null;
}

Tree.prototype.insert = function (key) {
    var side = key < this.key ? 'left' : 'right';
    if (this[side])
        this[side].insert(key);
    else
        this[side] = new Tree(key);
};

Tree.prototype.height = function () {
    return 1 + Math.max(this.left ? this.left.height() : 0, this.right ? this.right.height() : 0);
};

function countPrimes(numbers) {
    var count = 0;
    for (var i = 0; i < numbers.length; i++) {
        var n = numbers[i] | 1, divisor = 3;
        while (divisor * divisor <= n && n % divisor !== 0)
            divisor += 2;
        if (divisor * divisor > n)
            count++;
    }
    return count;
}

function invoices(orders) {
    return JSON.parse(JSON.stringify(orders)).filter(function (order) {
        return order.items.length > 0;
    }).map(function (order) {
        var total = order.items.reduce(function (sum, item) {
            return sum + item.price * item.quantity;
        }, 0);
        return order.customer.name.toUpperCase() + ' owes ' + total.toFixed(2) + (order.paid ? '' : '!');
    }).join('\n');
}

function main(data) {
    var common = countWords(data.text), tree = new Tree(data.numbers[0]);
    data.numbers.forEach(function (number) {
        tree.insert(number);
    });
    var distances = common.map(function (word, i) {
        return editDistance(word, common[0]) + editDistance(word, common[common.length - 1 - i]);
    });
    return [common, distances, tree.height(), countPrimes(data.numbers), invoices(data.orders)].join();
}
