import java.util.*;

/** Spends the given seconds in leaf() and fibonacci(), always below outer() and middle(). */
public class Work {
    static int leaf(int count) {
        Map<String, Integer> seen = new TreeMap<>();
        for (int i = 0; i < count; i++) seen.put(Integer.toString(i * 7), i);
        return seen.toString().length();
    }

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static int middle(int count) {
        return leaf(count) + fibonacci(20);
    }

    static long outer(double seconds) {
        long sum = 0;
        for (long end = System.nanoTime() + (long) (seconds * 1e9); System.nanoTime() < end; ) sum += middle(200);
        return sum;
    }

    public static void main(String[] arguments) {
        System.out.println(outer(Double.parseDouble(arguments[0])));
    }
}
